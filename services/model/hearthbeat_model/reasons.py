"""The one table of what each `reason` means to a person, and what to do about it.

The API sends these sentences beside the reasons, so the console and the command line agree. One
word can mean different things for a thing, a run and a routine, so each has its own part.
"""

from collections.abc import Sequence

_MEMBERS_EXPLAINED = 3

# A hub's reasons for a write that got no answer. A refresh finds out if the thing is at fault.
UNANSWERED = (
    *("no_answer", "no_report"),
    *("route_down", "broker_unreachable", "zigbee2mqtt_offline", "zigbee2mqtt_not_answering"),
)

OF_HUBS = {
    "route_starting": "The hub has only just started, and has not reached its things yet.",
    "route_down": (
        "The hub cannot reach the program that serves its things, such as Zigbee2MQTT or a broker. "
        "Check that it is running."
    ),
    "announcements_skipped": "There are devices that the hub could not use:",
    "triggers_unheard": "Some routines cannot start, because the hub cannot listen for:",
    "behind_offline_bridge": (
        "A bridge on the home's broker, such as Z-Wave JS UI, is offline. Start it, to reach:"
    ),
    "broker_unreachable": "The hub cannot reach the home's MQTT broker. Check that it is running.",
    "zigbee2mqtt_offline": "Zigbee2MQTT is not running. Start it, and check its log.",
    "zigbee2mqtt_not_answering": "Zigbee2MQTT has stopped answering the hub. Restart it.",
    "zigbee2mqtt_no_device_list": (
        "The home's broker has lost Zigbee2MQTT's list of devices. Restart Zigbee2MQTT."
    ),
    "zigbee2mqtt_output_not_json": (
        "Zigbee2MQTT does not publish JSON. Set its advanced.output to json."
    ),
    "home_assistant_unreachable": (
        "The hub cannot reach Home Assistant. Check that it is running, and its address."
    ),
    "home_assistant_starting": "Home Assistant is still starting. If that lasts, check its log.",
    "home_assistant_token_refused": (
        "Home Assistant refused the hub's token. Make a long-lived access token in your profile "
        "there, put it in HEARTHBEAT_HOME_ASSISTANT_TOKEN, and restart the hub."
    ),
    "disk_full": "The hub stopped because its disk is full. Make room, and start it again.",
    "out_of_sync": (
        "The hub has not confirmed the latest routines, and runs the old ones, deleted ones too. "
        "Check its power and its network."
    ),
    "handover_waiting": (
        "The old hub has not given up the routines, so the new one cannot have them. "
        "Reconnect the old hub, or delete it."
    ),
    "clock_wrong": (
        "The hub lost the time, and runs no timed routine without it. Let it reach a time server."
    ),
}
_NOT_REACHED = {
    "no_hub": "This home has no hub. Add one under Devices.",
    "hub_offline": "The hub is offline. Check its power and its network.",
    "hub_not_heard": "The hub has not been heard from lately. Check its power and its network.",
    "hub_no_reply": "The hub did not reply about {name}. Check the hub's network, and try again.",
    "node_offline": "The device of {name} is offline. Check its power and its network.",
    "node_not_heard_from": "The platform cannot tell whether the device of {name} is online.",
    "node_no_reply": "The device of {name} did not reply. Check its network, and try again.",
    "node_left": "The device of {name} is no longer in this home.",
    "expired": "The request for {name} arrived too late. Check the hub's network, and try again.",
    "queue_failed": "The platform could not send the request for {name}. Try again.",
    "budget_exhausted": "Time ran out before {name} was asked. Refresh it by itself.",
    "platform_unreachable": (
        "The hub could not reach {name} without the platform. Check the home's internet."
    ),
    "connector_not_polling": "The connector of {name} is not in touch. Check that it is running.",
    "connector_no_reply": "The connector of {name} did not reply. Check the connector's log.",
    "connector_removed": "The connector of {name} was removed before it replied.",
    "provider_down": "The service behind {name} is down. Try again when it is back.",
    "busy": "The route to {name} was busy. Try again.",
    "hub_stalled": "The hub stood still while it was asking {name}. Try again.",
    "radio_busy": "The Zigbee radio was too busy to ask {name}. Try again.",
    "renamed": "{name} was renamed in Zigbee2MQTT just then. Try again.",
}
_NOT_SENT = {
    "unknown_thing": "{name} has left the network. Pair it again, or stop using it.",
    "missing_thing": "{name} is no longer in this home. Add it again, or edit the routine.",
    "not_on_hub": "{name} has not reached the hub yet. Try again in a moment.",
    "reports_by_itself": "{name} cannot be asked. Their phone reports where they are.",
    "disabled": "{name} is disabled. Enable it to use it.",
    "left": "{name} is no longer listed by its hub or connector. Pair it again, or delete it.",
    "unsupported_field": "{name} has no such setting. Choose one that it has.",
    "unsupported_operation": "{name} cannot do that. Choose another thing for this step.",
    "invalid_value": "{name} does not take that value. Choose one within its range.",
    "only_open_or_closed": "{name} only opens or closes fully. Set it to 0% or 100%.",
    "mode_unknown": "{name} has not said whether it heats or cools. Set its mode with its target.",
    "mode_has_no_target": "{name} keeps a range in this mode. Set it to heat or cool first.",
    "state_unknown": "The state of {name} is not known. Give a definite value instead.",
    "lock_state_unknown": (
        "{name} did not say whether it is locked, so its motor was not driven. Check its battery."
    ),
    "route_stalled": (
        "{name} was not unlocked, because its route did not answer a check just before. Try again."
    ),
    "too_late": "The request for {name} had waited too long to be sent safely. Try again.",
    "not_permitted": "The hub asked for something that its routine does not hold. Run it again.",
    "no_speaker": "{name} has no speaker. Put one there, or choose another room.",
    "missing_room": "The room {name} was deleted. Choose another room in the routine.",
    "no_sensor": "{name} has no occupancy sensor. Put one there, or choose another room.",
    "lost_capability": "{name} can no longer do what the routine asks of it. Edit the routine.",
    "left_out": "{name} is left out, for lack of room on the hub. Shorten or delete some routines.",
    "barrier_failed": "{name} was left alone, because an earlier step was not confirmed.",
    "condition_failed": "The routine that this step runs was skipped: a condition did not hold.",
    "not_started": "The run ended before this step.",
    "value_unknown": "{name} was left alone, because its step lacks a value that it needs.",
    "template_failed": "{name} was left alone, because a template of its step failed. Edit it.",
}
_NOT_CONFIRMED = {
    "no_answer": "{name} did not answer. Check that it has power and is in range.",
    "no_report": "{name} did not report what it did.",
    "members_unconfirmed": "Not every member of {name} confirmed it.",
    "not_reported": "{name} did not report the new value.",
    "reported_other_value": "{name} reports another value. Check that nothing else controls it.",
    "answer_held_back": (
        "Zigbee2MQTT's throttle or debounce option is holding back the answer of {name}."
    ),
    "heard_but_not_answered": "{name} was heard from, but did not answer the question. Try again.",
    "asleep": "{name} is asleep to save its battery. Wake it, or wait for its next report.",
    "sleepy": "{name} sleeps to save its battery, so it is not asked. It reports by itself.",
    "no_member_answered": "No member of {name} answered. Each one's page says why.",
    "group": "{name} is a group, so only its members can be asked.",
    "cannot_be_read": "{name} cannot be asked for its state. It only reports by itself.",
    "reconnecting": "{name} may be connecting to the home's broker again. Try again in a minute.",
    "bridge_offline": "The bridge that speaks for {name} is offline. Check that it is running.",
    "assumed_state": "{name} never reports its state, so nothing can confirm this.",
    "refused": "{name} refused the request. Check its own settings, such as a child lock.",
    "device_refused": "{name} refused the question. Configure it again in Zigbee2MQTT.",
    "still_moving": "{name} had not got there yet when the time was up. Look where it stops.",
    "jammed": "{name} is jammed. Free the bolt, then lock or unlock it by hand.",
    "not_ready": "{name} did not become ready. Check whether it needs water or emptying.",
    "playback_unconfirmed": "{name} did not show that it played. Check its power and its volume.",
    "too_many_writes": "The hub had too many commands to check, and gave up on {name}. Refresh it.",
}
_HOME_ASSISTANT = {
    "home_assistant_down": "Home Assistant is not answering about {name}. Check that it runs.",
    "unavailable": "Home Assistant says that {name} is unavailable. Check its power and network.",
    "briefly_unavailable": "Home Assistant may be reconnecting to {name}. Try again in a minute.",
    "integration_down": (
        "Home Assistant has lost every device of the integration that serves {name}. "
        "Check its bridge or radio."
    ),
    "nothing_reported": "Home Assistant has had no state from {name} yet. Wait for it to report.",
    "call_unfinished": "Home Assistant had not finished working {name}. Look what it did.",
    "no_such_entity": "Home Assistant no longer has {name}. Add it there again, or delete it here.",
    "no_speech_engine": "{name} has no voice. Add a text-to-speech engine to Home Assistant.",
    "not_found": "Home Assistant has no such action for {name}. Check its integration.",
    "invalid_format": "Home Assistant did not take that value for {name}. Choose another.",
    "service_validation_error": "Home Assistant says that {name} cannot do that. See its log.",
    "unauthorized": "The connector's Home Assistant token may not control {name}. Give it another.",
    "home_assistant_error": "Home Assistant failed while it worked {name}. See its log.",
}
_PAIRING = {
    "no_zigbee_route": "The hub has no Zigbee2MQTT to pair with. Start it with --zigbee2mqtt.",
    "hub_cannot_pair": "This hub is too old to pair things. Upgrade it, or pair in Zigbee2MQTT.",
    "pairing_refused": "Zigbee2MQTT refused the request. Check its log.",
    "pairing_overtaken": "A later request to start or stop pairing has taken this one's place.",
}
# In these sentences, `name` is an action, a topic or a host.
_REACHING = {
    "no_home_assistant": (
        "{name} was not called, because the hub has no Home Assistant. "
        "Start it with --home-assistant."
    ),
    "no_broker": (
        "Nothing was published on {name}, because the hub has no broker. Start it with --mqtt."
    ),
    "guarded": (
        "{name} was refused, because it could work a lock or an alarm. "
        "Use a thing or security step."
    ),
    "route_topic": (
        "{name} was refused, because it uses a topic of the home's things. Use a thing step."
    ),
    "looks_like_template": (
        "{name} was not called, because Home Assistant could run one of its values as a template."
    ),
    "home_assistant_api": (
        "{name} is the hub's Home Assistant, which takes only webhooks over http. Use a call step."
    ),
    "link_local": "{name} has only a link-local address, which the hub does not use. Give another.",
    "host_unreachable": (
        "The hub could not connect to {name}. Check the address, and that it is running."
    ),
    "certificate_refused": "The hub does not trust the certificate of {name}, so it sent nothing.",
    "action_refused": "Home Assistant refused {name}. Check the action and its data there.",
    "publish_refused": (
        "The broker refused the message on {name}. Check what the hub's user may publish."
    ),
    "request_refused": "{name} refused the request. Check the address and the credentials.",
    "redirected": (
        "{name} answered with a redirect, which the hub does not follow. Give the final address."
    ),
    "server_error": "{name} answered with an error, and may have acted anyway. Check its log.",
    "no_reply": "No answer came for {name}, so it may or may not have been taken.",
    "too_many_requests": "The hub had too many requests open to send {name}. Try again.",
}
OF_THINGS = {
    "read_live": "{name} was left as it is, since a live routine reads it.",
    **OF_HUBS,
    **_NOT_REACHED,
    **_NOT_SENT,
    **_NOT_CONFIRMED,
    **_HOME_ASSISTANT,
    **_PAIRING,
    **_REACHING,
}

OF_RUNS = {
    "condition_failed": "A condition did not hold.",
    "cancelled": "Someone cancelled it. What had been sent stays sent.",
    "routine_disabled": "The routine was switched off.",
    "routine_deleted": "The routine was deleted.",
    "put_in_shadow": "The routine was put in shadow.",
    "made_live": "The routine was made live, which ended its shadow run.",
    "restarted": "The routine started again, and the new run took this one's place.",
    "already_running": "The routine was still running, and is set to ignore a start meanwhile.",
    "stopped": "A stop step ended it.",
    "too_many_passes": "A loop was still going after 100 passes, so the run was ended. Edit it.",
    "run_too_long": "Its loops came to over 1,000 steps and actions, so the run was ended.",
    "routine_changed": "The routine was edited or deleted before it could start.",
    "loop": "Routines kept triggering each other, so the chain was cut. Edit one of them.",
    "missed": (
        "The hub learnt of its trigger too late: it or a route was off or stood still, "
        "or its clock was wrong."
    ),
    "queue_expired": "It waited its turn for 10 minutes, so it never started.",
    "hub_busy": "The hub was busy with another routine. Try again.",
    "routine_running": "The routine is still running from an earlier start.",
    "hub_changed": "The home got another hub before it could start. Run it again.",
    "no_answer": "The hub did not answer, so it may or may not have run.",
    "no_reason_given": "The hub gave no reason.",
    "result_lost": "The hub is no longer running it, and its result is lost, as after a restore.",
    "restored": "It was waiting when the backup was made, and may have run before the restore.",
    "hub_lost": "The hub was deleted or reset before it gave a result.",
    "interrupted": "The hub restarted partway through. Nothing was sent twice.",
    "not_owner": "The hub has seen that another hub now runs this home.",
    "not_executable": "The hub does not hold this routine. The routine's page says why.",
    "offer_expired": "The request reached the hub too late. Check the hub's network.",
}

# The reasons of a step that acts on no thing, or that ended its run.
OF_STEPS = {
    "value_unknown": "It lacks a value that it needs.",
    "template_failed": "One of its templates failed. Edit the routine.",
    "invalid_value": "A template gave a value that cannot be used there. Edit the routine.",
    "clock_wrong": "The hub had lost the time, so it could not judge the conditions.",
}

OF_ROUTINES = {
    "awaiting_receipt": "The hub has not confirmed this version of {name} yet.",
    "no_hub": "This home has no hub to run {name}. Add one under Devices.",
    "missing_thing": (
        "{name} needs a thing or room that is not in this home. Add it again, or edit the routine."
    ),
    "hub_too_old": "{name} needs something that this hub cannot do yet. Upgrade the hub.",
    "too_large": "{name} does not fit on the hub. Shorten it, or delete another routine.",
    "security_consent": (
        "{name} arms or disarms an alarm, itself or through another routine. "
        "An owner must save it with security consent."
    ),
    "cloud_state": (
        "{name} tests a node's or a connector's thing, which the hub cannot see. "
        "Test one of the hub's instead."
    ),
    "phone_presence": (
        "{name} asks who is home, which takes people and works only for the whole home. "
        "Add a person, and name no room."
    ),
    "owner_needed": (
        "{name} reaches a call, publish or http step, itself or through another routine. "
        "An owner must look it over and save it."
    ),
}


def explain(reason: str, name: str) -> str:
    """Explains a check, a command, a run's action or a hub's trouble, naming the thing or hub.

    An action that was cut short has its run's reason. A hub or a connector may give a reason of its
    own, which is passed on as words.
    """
    return _filled(OF_THINGS.get(reason) or OF_RUNS.get(reason), reason, name)


def explain_members(members: Sequence[tuple[str, str | None]]) -> str:
    """What became of a group's members, each given as its name and its reason."""
    said = [explain(reason or "no_report", name) for name, reason in members[:_MEMBERS_EXPLAINED]]
    if others := [name for name, _ in members[_MEMBERS_EXPLAINED:]]:
        said.append(f"Also not confirmed: {', '.join(others)}.")
    return " ".join(said)


def explain_run(reason: str) -> str | None:
    """Why a run was stopped or never began. None for a reason that only its actions can have."""
    return OF_RUNS.get(reason)


def explain_step(reason: str) -> str | None:
    """Why a step failed, where there is no thing to name."""
    return OF_STEPS.get(reason)


def explain_routine(reason: str, name: str) -> str:
    """Why the routine called `name` is not executable."""
    return _filled(OF_ROUTINES.get(reason), reason, name)


def is_known(reason: str) -> bool:
    return any(reason in part for part in (OF_THINGS, OF_RUNS, OF_ROUTINES))


def _filled(sentence: str | None, reason: str, name: str) -> str:
    if sentence:
        return sentence.format(name=name)
    return f"{name}: {reason[:200].replace('_', ' ').rstrip('.')}."
