// The console's screens by address, and its start.

import { TOKEN_KEY, post, storedToken } from "./core/api.js";
import { h, mount, redraw } from "./core/dom.js";
import { LAST_HOME_KEY, closeHome, home, openHome } from "./core/home.js";
import { backFromProvider, providerAnswer } from "./core/provider.js";
import { endVisit, mayOpen, navigate, screenView, visitedHash } from "./core/router.js";
import { identify, leave, session, signIn } from "./core/session.js";
import { editorScreen } from "./editor/editor.js";
import { accountScreen } from "./screens/account.js";
import { addDeviceScreen } from "./screens/add-device.js";
import { appsScreen } from "./screens/apps.js";
import { auditScreen, homeAuditScreen } from "./screens/audit.js";
import { batchesScreen } from "./screens/batches.js";
import { claimLinkScreen, claimScreen } from "./screens/claim.js";
import { connectorsScreen } from "./screens/connectors.js";
import { deviceScreen } from "./screens/device.js";
import { devicesScreen } from "./screens/devices.js";
import { fleetScreen } from "./screens/fleet.js";
import { homesScreen, landingScreen, newHomeScreen } from "./screens/homes.js";
import { linkView } from "./screens/links.js";
import { membersScreen } from "./screens/members.js";
import { notificationsScreen } from "./screens/notifications.js";
import { overviewScreen } from "./screens/overview.js";
import { peopleScreen } from "./screens/people.js";
import { roomsScreen } from "./screens/rooms.js";
import { routineScreen } from "./screens/routine.js";
import { routinesScreen } from "./screens/routines.js";
import { runScreen } from "./screens/run.js";
import { settingsScreen } from "./screens/settings.js";
import { signInScreen } from "./screens/sign-in.js";
import { stockScreen } from "./screens/stock.js";
import { thingScreen } from "./screens/thing.js";
import { usersScreen } from "./screens/users.js";
import { variablesScreen } from "./screens/variables.js";
import { webhookScreen, webhooksScreen } from "./screens/webhooks.js";
import { dialogView, dropDialog } from "./ui/dialog.js";
import { missing, notAllowed, page } from "./ui/parts.js";
import { failure, loading } from "./ui/remote.js";
import { shell } from "./ui/shell.js";
import { applyTheme } from "./ui/theme.js";
import { toast, toastsView } from "./ui/toast.js";

// Each row is an address, its screen and, optionally, the right that the screen needs.
const SCREENS = [
  ["", landingScreen],
  ["/homes", homesScreen],
  ["/new-home", newHomeScreen],
  ["/claim/:id", claimLinkScreen],
  ["/homes/:homeId", overviewScreen],
  ["/homes/:homeId/things/:id", thingScreen],
  ["/homes/:homeId/devices", devicesScreen],
  ["/homes/:homeId/devices/new", addDeviceScreen, "manage"],
  ["/homes/:homeId/devices/new/:id", addDeviceScreen, "manage"],
  ["/homes/:homeId/devices/claim", claimScreen, "manage"],
  ["/homes/:homeId/devices/:id", deviceScreen],
  ["/homes/:homeId/routines", routinesScreen],
  ["/homes/:homeId/routines/new", editorScreen, "manage"],
  ["/homes/:homeId/routines/:id", routineScreen],
  ["/homes/:homeId/routines/:id/edit", editorScreen, "manage"],
  ["/homes/:homeId/runs/:id", runScreen],
  ["/homes/:homeId/notifications", notificationsScreen],
  ["/homes/:homeId/settings", settingsScreen],
  ["/homes/:homeId/settings/rooms", roomsScreen],
  ["/homes/:homeId/settings/people", peopleScreen],
  ["/homes/:homeId/settings/variables", variablesScreen],
  ["/homes/:homeId/settings/members", membersScreen],
  ["/homes/:homeId/settings/connectors", connectorsScreen],
  ["/fleet", fleetScreen, "staff"],
  ["/batches", batchesScreen, "staff"],
  ["/stock/:id", stockScreen, "staff"],
  ["/users", usersScreen, "staff"],
  ["/homes/:homeId/settings/audit", homeAuditScreen, "owner"],
  ["/audit", auditScreen, "staff"],
  ["/apps", appsScreen, "staff"],
  ["/webhooks", webhooksScreen, "staff"],
  ["/webhooks/:id", webhookScreen, "staff"],
  ["/account", accountScreen],
];
const AGE_REDRAW_MS = 20_000;
const HOMES = ["Your homes", "#/homes"];

let signInView = null;
let openLink = null;
let startProblem = null;
let entered = false;

const follow = () => navigate(SCREENS, () => ({ view: () => missing("page", HOMES) }));

/**
 * Start as the user whose token is stored. After a sign-in, the address may still be that of the previous
 * user's page.
 */
async function enter({ justSignedIn }) {
  const user = await identify();
  if (!user) return showSignIn();
  const returning = user.id === session.user?.id;
  if (!returning && justSignedIn && !(await mayOpen(SCREENS, user))) history.replaceState(null, "", "#/");
  if (!returning && session.user) {
    // Loading the page again leaves nothing of the last user's in memory.
    entered = false;
    endVisit();
    return location.reload();
  }
  session.user = user;
  if (location.hash !== visitedHash()) follow();
  const lastHome = localStorage.getItem(LAST_HOME_KEY);
  if (home?.stopped) home.connect();
  else if (!home && lastHome) openHome(lastHome);
  entered = true;
  signInView = null;
}

function showSignIn() {
  entered = false;
  home?.disconnect();
  signInView ??= signInScreen(() => enter({ justSignedIn: true }));
}

function homeUnread() {
  if (home?.problem?.status === 404) return missing("home", HOMES);
  return home?.problem ? page({ title: "Reconnecting" }, failure(home.problem)) : loading();
}

function view() {
  if (openLink) return openLink();
  if (entered) return [shell(visitedHash(), screenView(notAllowed) ?? homeUnread()), dialogView(), toastsView()];
  if (startProblem) return h("main.gate", failure(startProblem, start));
  return signInView?.() ?? loading();
}

/** Show the one-time link that the address holds, if it holds one. */
function showLink() {
  openLink = linkView(async (hash) => {
    history.replaceState(null, "", hash);
    await start();
  });
  redraw();
  return openLink;
}

async function useProviderAnswer() {
  try {
    const { answer, connect, invitation } = providerAnswer();
    await (connect ? post("/users/me/identities", answer) : signIn("/sessions/oidc", { ...answer, invitation }));
  } catch (problem) {
    if (storedToken()) toast(problem.message, "bad");
    else session.notice = problem.message;
  }
}

/** Use a link's code or the provider's answer if the address holds one, and otherwise the stored token. */
async function start() {
  if (backFromProvider()) await useProviderAnswer();
  if (showLink()) return;
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  try {
    if (code) {
      history.replaceState(null, "", visitedHash() ?? "#/");
      await signIn("/sessions/link", { code }).catch((problem) => (session.notice = problem.message));
    }
    await enter({ justSignedIn: Boolean(code || signInView || entered) });
    startProblem = null;
  } catch (problem) {
    startProblem = problem;
  }
  redraw();
}

session.addEventListener("left", ({ detail }) => {
  if (detail.forGood) {
    endVisit();
    dropDialog();
    closeHome();
    history.replaceState(null, "", "#/");
  }
  showSignIn();
});
// Another tab has signed in or out.
addEventListener("storage", ({ key }) => key === TOKEN_KEY && (storedToken() ? start() : leave({ forGood: false })));
addEventListener("hashchange", () => {
  if (openLink || location.hash.startsWith("#code=")) start();
  else if (!showLink() && entered) follow();
});
setInterval(redraw, AGE_REDRAW_MS);
applyTheme();
mount(document.getElementById("app"), view);
start();
