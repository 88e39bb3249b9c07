- alias: Porch at dusk
  trigger:
    platform: sun
    event: sunset
    offset: "-00:20:00"
  action:
    service: light.turn_on
    entity_id: light.porch
    data:
      brightness: 204
      transition: 4

- alias: Everything off when all have left
  trigger:
    - platform: state
      entity_id: person.kari, person.ola
      from: home
  condition:
    condition: and
    conditions:
      - condition: template
        value_template: "{{ not is_state('person.kari', 'home') }}"
      - condition: template
        value_template: "{{ states.person.ola.state != 'home' }}"
  action:
    - service: homeassistant.turn_off
      entity_id: group.downstairs
    - service: lock.lock
      entity_id: lock.front

- alias: Say which door opened
  mode: restart
  trigger:
    platform: state
    entity_id: [binary_sensor.front_door, binary_sensor.back_door]
    from: "off"
    to: "on"
  action:
    - service: input_text.set_value
      data_template:
        entity_id: input_text.last_door
        value: "{{ trigger.to_state.attributes.friendly_name }}"
    - delay: "00:00:20"
    - service: notify.mobile_app_ola
      data_template:
        message: "{{ trigger.to_state.name }} opened at {{ now().strftime('%H:%M') }}"
