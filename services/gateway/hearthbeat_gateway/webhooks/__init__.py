"""Webhooks: the fleet's events, sent to the operator's own systems.

`intake` reads the services' events in order, has `events` put them in their public form, and adds
them to `queues`: one queue for each webhook and home. `sender` posts the first of each queue, at
the pace that `retries` sets. `registry` and `history` are what staff see and change.
"""
