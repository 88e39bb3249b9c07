automation:
  - alias: Heat to the chosen level
    triggers:
      - trigger: state
        entity_id: input_number.comfort
    actions:
      - action: climate.set_temperature
        target: {entity_id: climate.living_room}
        data:
          hvac_mode: heat
          temperature: "{{ states('input_number.comfort') | float + 1 }}"

  - alias: Fan while the air is damp
    triggers:
      - {trigger: numeric_state, entity_id: sensor.bath_humidity, above: 70, for: "00:02:00", id: damp}
      - {trigger: numeric_state, entity_id: sensor.bath_humidity, below: 55, id: dry}
    actions:
      - if:
          - {condition: trigger, id: damp}
        then:
          - action: fan.turn_on
            target: {entity_id: fan.bath}
            data: {percentage: 60}
        else:
          - action: fan.turn_off
            target: {entity_id: fan.bath}

  - alias: Save heat in a warm room
    triggers:
      - trigger: numeric_state
        entity_id: climate.living_room
        attribute: current_temperature
        above: 23
        below: 30
    conditions:
      - not:
          - {condition: state, entity_id: input_boolean.guests, state: "on"}
    actions:
      - action: climate.set_preset_mode
        target: {entity_id: climate.living_room}
        data: {preset_mode: eco}
