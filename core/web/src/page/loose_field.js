function passOnChoice() {
  // Called on a file field, in the page's own world. See gestures.js.
  const names = () => JSON.stringify([...this.files].map((file) => file.name));
  const passOn = () => this.isConnected || dispatchEvent(new CustomEvent("CHANNEL_file", { detail: names() }));
  this.addEventListener("change", passOn, { capture: true, once: true });
}
