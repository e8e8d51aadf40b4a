"""A Playwright page, worked by points and keys. It needs the `browser` extra only to launch one."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, Literal

from .. import _keywords, _native, no_outbound

if TYPE_CHECKING:
    from playwright.sync_api import Page

WIDTH, HEIGHT = 1280, 800
FLAGS = ["--disable-gpu", "--disable-quic"]
KEY_NAMES = {
    **dict.fromkeys(["ctrl", "control"], "Control"),
    **dict.fromkeys(["cmd", "command", "meta", "win", "super"], "Meta"),
    **dict.fromkeys(["alt", "option"], "Alt"),
    **dict.fromkeys(["enter", "return"], "Enter"),
    **dict.fromkeys(["esc", "escape"], "Escape"),
    **{name.lower(): name for name in ["Shift", "Tab", "Space", "Backspace", "Delete", "Home", "End"]},
    **{name.lower(): name for name in ["PageUp", "PageDown"]},
    **{
        prefix + way.lower(): f"Arrow{way}"
        for way in ["Up", "Down", "Left", "Right"]
        for prefix in ["", "arrow"]
    },
}


class PlaywrightBackend:
    """Wraps a page of Playwright's sync API. Use it on the thread that made the page."""

    def __init__(
        self,
        page: "Page",
        *,
        screenshot_scale: Literal["css", "device"] = "device",
        screenshot_mask_selectors: Iterable[str] = (),
        **others: object,
    ) -> None:
        _keywords.check(
            "PlaywrightBackend",
            others,
            harmless="structural_state_reader closed_page_frame bring_to_front_before_capture native_fill",
            refused={"screenshot_guard": None},
        )
        self.page = page
        self.screenshot_scale = screenshot_scale
        self.screenshot_mask_selectors = tuple(screenshot_mask_selectors)

    @classmethod
    def launch(
        cls,
        url: str,
        headless: bool = True,
        *,
        record_video_dir: str | None = None,
        before_goto: Callable[[Any], None] | None = None,
    ) -> tuple["PlaywrightBackend", Callable[[], None]]:
        """Opens `url` in a new browser. Returns the backend, and the function that closes the browser."""
        attach = f"{no_outbound.ENV_MODE}_ATTACH"
        if _native.outbound_is_on() and not _native.outbound_switch(os.environ.get(attach, "")):
            raise no_outbound.OutboundBlocked(
                "no-outbound mode cannot confine Playwright's browser; let the run launch its own, "
                f"or set {attach}=1"
            )
        try:
            from playwright.sync_api import sync_playwright
        except ImportError:
            raise ImportError("Playwright is not installed; pip install playwright") from None
        with ExitStack() as opened:
            chromium = opened.enter_context(sync_playwright()).chromium
            named = os.environ.get("OPENADAPT_FLOW_BROWSER", "") not in ("", "auto", "bundled")
            is_bundled = not named and os.path.exists(chromium.executable_path)
            path = chromium.executable_path if is_bundled else _native.find_browser()
            browser = chromium.launch(headless=headless, executable_path=path, args=FLAGS)
            opened.callback(_quietly, browser.close)
            context = browser.new_context(
                viewport={"width": WIDTH, "height": HEIGHT},
                device_scale_factor=1,
                record_video_dir=record_video_dir,
                record_video_size={"width": WIDTH, "height": HEIGHT} if record_video_dir else None,
            )
            # A video is written when its context closes.
            opened.callback(_quietly, context.close)
            page = context.new_page()
            if before_goto:
                before_goto(page)
            page.goto(url)
            return cls(page), opened.pop_all().close

    @property
    def viewport(self) -> tuple[int, int]:
        size = self.page.viewport_size or self.page.evaluate("({width: innerWidth, height: innerHeight})")
        return size["width"], size["height"]

    @property
    def url(self) -> str:
        return self.page.url

    @property
    def page_title(self) -> str:
        return self.page.title()

    @property
    def page_count(self) -> int:
        return len(self.page.context.pages)

    def screenshot(self) -> bytes:
        masks = [frame.locator(css) for frame in self.page.frames for css in self.screenshot_mask_selectors]
        return self.page.screenshot(type="png", scale=self.screenshot_scale, mask=masks)

    def click(self, x: int, y: int, *, double: bool = False) -> None:
        self.page.mouse.click(x, y, click_count=2 if double else 1)

    def right_click(self, x: int, y: int) -> None:
        self.page.mouse.click(x, y, button="right")

    def hover(self, x: int, y: int) -> None:
        self.page.mouse.move(x, y)

    def drag(self, x: int, y: int, end_x: int, end_y: int) -> None:
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(end_x, end_y, steps=10)
        self.page.mouse.up()

    def type_text(self, text: str) -> None:
        """Types where the focus is, adding to what the field holds."""
        self.page.keyboard.type(text)

    def press(self, key: str) -> None:
        """A key or a chord, such as `Enter` or `ctrl+a`."""
        self.page.keyboard.press("+".join(KEY_NAMES.get(part.lower(), part) for part in key.split("+")))

    def scroll(self, dx: int, dy: int) -> None:
        self.page.mouse.wheel(dx, dy)


def _quietly(close: Callable[[], None]) -> None:
    # The browser may be gone already.
    with suppress(Exception):
        close()
