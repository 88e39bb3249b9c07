blueprint:
  name: Follow a sensor
  domain: automation
  input:
    sensor:
    lamp:
    linger:
      default: 90
mode: restart
triggers:
  - trigger: state
    entity_id: !input sensor
    from: "off"
    to: "on"
actions:
  - action: light.turn_on
    target: !input lamp
  - wait_for_trigger:
      - trigger: state
        entity_id: !input sensor
        from: "on"
        to: "off"
    timeout: 3600
  - delay: !input linger
  - action: light.turn_off
    target: !input lamp
