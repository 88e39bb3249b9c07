// Light or dark: the system's choice, unless the user has made one in this browser.

const KEY = "hearthbeat.theme";

export const chosenTheme = () => localStorage.getItem(KEY) ?? "system";

export function applyTheme() {
  document.documentElement.dataset.theme = chosenTheme();
}

export function chooseTheme(theme) {
  localStorage.setItem(KEY, theme);
  applyTheme();
}
