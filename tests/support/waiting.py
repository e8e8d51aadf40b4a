import time

DEADLINE_S = 90


def wait_for(condition, what, deadline_s=DEADLINE_S):
    """Returns the first true value of `condition()`."""
    end = time.monotonic() + deadline_s
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
