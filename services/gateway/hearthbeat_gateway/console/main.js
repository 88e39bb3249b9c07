// The console's screens by address, and its start.

import { h, mount, redraw } from "./core/dom.js";
import { LAST_HOME_KEY, home, openHome } from "./core/home.js";
import { navigate, screenView, visitedHash } from "./core/router.js";
import { resume, session } from "./core/session.js";
import { editorScreen } from "./editor/editor.js";
import { accountScreen } from "./screens/account.js";
import { addDeviceScreen } from "./screens/add-device.js";
import { appsScreen } from "./screens/apps.js";
import { connectorsScreen } from "./screens/connectors.js";
import { deviceScreen } from "./screens/device.js";
import { devicesScreen } from "./screens/devices.js";
import { fleetScreen } from "./screens/fleet.js";
import { homesScreen, landingScreen, newHomeScreen } from "./screens/homes.js";
import { membersScreen } from "./screens/members.js";
import { notificationsScreen } from "./screens/notifications.js";
import { overviewScreen } from "./screens/overview.js";
import { roomsScreen } from "./screens/rooms.js";
import { routineScreen } from "./screens/routine.js";
import { routinesScreen } from "./screens/routines.js";
import { runScreen } from "./screens/run.js";
import { settingsScreen } from "./screens/settings.js";
import { signInScreen } from "./screens/sign-in.js";
import { thingScreen } from "./screens/thing.js";
import { usersScreen } from "./screens/users.js";
import { dialogView } from "./ui/dialog.js";
import { missing, page } from "./ui/parts.js";
import { failure, loading } from "./ui/remote.js";
import { shell } from "./ui/shell.js";
import { applyTheme } from "./ui/theme.js";
import { toastsView } from "./ui/toast.js";

const ROUTES = [
  ["", landingScreen],
  ["/homes", homesScreen],
  ["/new-home", newHomeScreen],
  ["/homes/:homeId", overviewScreen],
  ["/homes/:homeId/things/:id", thingScreen],
  ["/homes/:homeId/devices", devicesScreen],
  ["/homes/:homeId/devices/new", addDeviceScreen],
  ["/homes/:homeId/devices/new/:id", addDeviceScreen],
  ["/homes/:homeId/devices/:id", deviceScreen],
  ["/homes/:homeId/routines", routinesScreen],
  ["/homes/:homeId/routines/new", editorScreen],
  ["/homes/:homeId/routines/:id", routineScreen],
  ["/homes/:homeId/routines/:id/edit", editorScreen],
  ["/homes/:homeId/runs/:id", runScreen],
  ["/homes/:homeId/notifications", notificationsScreen],
  ["/homes/:homeId/settings", settingsScreen],
  ["/homes/:homeId/settings/rooms", roomsScreen],
  ["/homes/:homeId/settings/members", membersScreen],
  ["/homes/:homeId/settings/connectors", connectorsScreen],
  ["/fleet", fleetScreen],
  ["/users", usersScreen],
  ["/apps", appsScreen],
  ["/account", accountScreen],
];
const AGE_REDRAW_MS = 20_000;
const HOMES = ["Your homes", "#/homes"];

let signInView = null;
let startProblem = null;
let entered = false;

const follow = () => navigate(ROUTES, () => ({ view: () => missing("page", HOMES) }));

function enter() {
  follow();
  const lastHome = localStorage.getItem(LAST_HOME_KEY);
  if (!home && lastHome) openHome(lastHome);
  entered = true;
}

function homeUnread() {
  if (home?.problem?.status === 404) return missing("home", HOMES);
  return home?.problem ? page({ title: "Reconnecting" }, failure(home.problem)) : loading();
}

function view() {
  if (entered) return [shell(visitedHash(), screenView() ?? homeUnread()), dialogView(), toastsView()];
  if (startProblem) return h("main.gate", failure(startProblem, start));
  return signInView?.() ?? loading();
}

async function start() {
  try {
    await resume();
    startProblem = null;
    if (session.user) enter();
    else signInView = signInScreen(enter);
  } catch (problem) {
    startProblem = problem;
  }
  redraw();
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#code=")) location.reload();
  else if (entered) follow();
});
setInterval(redraw, AGE_REDRAW_MS);
applyTheme();
mount(document.getElementById("app"), view);
start();
