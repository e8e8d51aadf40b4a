// Runs before the app's own scripts, and gives back what it had stored at sign-in.
(origin, local, ofTab) => {
  if (location.origin !== origin) return;
  for (const [storage, saved] of [[localStorage, local], [sessionStorage, ofTab]]) {
    for (const [key, value] of Object.entries(saved)) {
      if (storage.getItem(key) === null) storage.setItem(key, value);
    }
  }
}
