# For `hearthbeat connector home-assistant --mapping`.
coffee_machines:
  - name: Espresso machine
    switch: switch.espresso
    status: sensor.espresso_status
    ready: [ready, idle]
