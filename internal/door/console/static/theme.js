// This is not a module, so that it runs before the first paint.
try {
  document.documentElement.dataset.theme = localStorage.getItem("baton-theme") ?? "system";
} catch {
  // A browser that refuses storage follows the system.
}
