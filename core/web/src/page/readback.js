// Reads a record page by the selectors of a config. They arrive as data, and Rust says what they mean.

{
  const all = (scope, selector) => (selector ? [...scope.querySelectorAll(selector)] : []);
  const shown = (selector) =>
    all(document, selector).filter((one) => one.checkVisibility({ visibilityProperty: true }));

  function textOf(element, attribute) {
    if (attribute) return element.getAttribute(attribute);
    if (element.matches("input[type=checkbox], input[type=radio]")) return String(element.checked);
    if (element.matches("select")) return element.selectedOptions[0]?.label ?? "";
    return element.matches("input, textarea") ? element.value : (element.innerText ?? element.textContent);
  }

  /** The text of each element that the reader finds. */
  const read = (scope, { selector, attribute }) =>
    (selector ? all(scope, selector) : [scope]).map((one) => textOf(one, attribute)).filter((text) => text !== null);

  Object.assign(oaf, {
    /** The first selector that is not CSS. */
    badSelector: (selectors) =>
      selectors.find((selector) => {
        try {
          all(document, selector);
        } catch {
          return true;
        }
      }),

    readRecordPage: (config) => ({
      origin: location.origin,
      asks_for_password: shown(config.sign_in.password_selector).length > 0,
      asks_for_name: shown(config.sign_in.username_selector).length > 0,
      signed_in: all(document, config.sign_in.signed_in_selector).length > 0,
      // An empty list has no box, so it only has to be there and not be hidden.
      ready: shown(config.ready_selector).length > 0,
      not_found: shown(config.not_found_selector).length > 0,
      empty: shown(config.empty_selector).length > 0,
      identity: read(document.documentElement, config.identity.reader),
      rows: all(document, config.row_selector).map((row) =>
        Object.fromEntries(Object.entries(config.fields).map(([name, reader]) => [name, read(row, reader)])),
      ),
    }),

    /** Types in this very document, so that a page which loads meanwhile never gets the text. */
    fillSignIn({ selector, text }) {
      const [field] = shown(selector);
      field?.focus();
      field?.select?.();
      return Boolean(field) && document.execCommand("insertText", false, text) && field.value === text;
    },

    pressSignIn(selector) {
      const [button] = shown(selector);
      document.activeElement?.blur();
      if (!button || button.disabled) return false;
      setTimeout(() => button.click());
      return true;
    },
  });
}
