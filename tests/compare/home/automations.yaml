- id: "1001"
  alias: Landing light follows motion
  use_blueprint:
    path: own/follow.yaml
    input:
      sensor: binary_sensor.landing_motion
      lamp: {entity_id: light.landing}

- id: "1002"
  alias: Wake on weekdays
  triggers:
    - {trigger: time, at: input_datetime.alarm}
  conditions:
    - {condition: time, weekday: [mon, tue, wed, thu, fri]}
  actions:
    - action: cover.set_cover_position
      target: {entity_id: cover.bedroom}
      data: {position: 40}
    - delay: {minutes: 10}
    - action: cover.open_cover
      target: {entity_id: cover.bedroom}

- alias: Modes by the clock
  triggers:
    - {trigger: time, at: "07:00:00", id: morning}
    - {trigger: time, at: ["19:30", "23:15:30"]}
  actions:
    - choose:
        - conditions: {condition: trigger, id: morning}
          sequence:
            - action: input_select.select_option
              target: {entity_id: input_select.mode}
              data: {option: Day}
        - conditions: {condition: time, after: "22:00:00", before: "05:00:00"}
          sequence:
            - action: input_select.select_option
              target: {entity_id: input_select.mode}
              data: {option: Night}
      default:
        - action: scene.turn_on
          target: {entity_id: scene.film}

- alias: Stir the pond
  triggers:
    - {trigger: time_pattern, minutes: /15}
  conditions:
    - or:
        - {condition: numeric_state, entity_id: sensor.pond_temperature, above: 18}
        - {condition: state, entity_id: input_select.mode, state: [Day, Evening]}
  actions:
    - {action: switch.turn_on, target: {entity_id: switch.pond}}
    - delay: 90
    - {action: switch.turn_off, target: {entity_id: switch.pond}}

- alias: Hall light after dark
  triggers:
    - {trigger: state, entity_id: binary_sensor.hall_motion, to: "on"}
  conditions:
    - {condition: sun, after: sunset, before: sunrise}
    - {condition: state, entity_id: light.hall, state: "off", for: {minutes: 1}}
  actions:
    - action: light.turn_on
      target: {entity_id: light.hall}
      data:
        brightness_pct: "{{ 10 if is_state('input_select.mode', 'Night') else 80 }}"
        rgb_color: [255, 160, 60]
    - delay: 45
    - {action: light.turn_off, target: {entity_id: light.hall}}

- alias: Garage left open
  triggers:
    - {trigger: state, entity_id: cover.garage, to: open, for: {minutes: 5}}
  actions:
    - action: notify.mobile_app_kari
      data:
        message: The garage is open
        data: {tag: garage}
    - wait_template: "{{ is_state('cover.garage', 'closed') }}"
      timeout: "00:10:00"
      continue_on_timeout: false
    - action: notify.mobile_app_kari
      data:
        message: clear_notification
        data: {tag: garage}

- alias: Doorbell
  mode: parallel
  triggers:
    - {trigger: mqtt, topic: doorbell/+/ring, payload: pressed}
  actions:
    - {action: counter.increment, target: {entity_id: counter.rings}}
    - parallel:
        - action: script.blink
        - action: mqtt.publish
          data:
            topic: chime/hall
            payload: "ring {{ states('counter.rings') }}"
            retain: true

- alias: Cube
  triggers:
    - trigger: event
      event_type: cube_moved
      event_data: {cube: red}
  variables:
    side: "{{ trigger.event.data.side }}"
  actions:
    - if: "{{ trigger.event.data.side > 3 }}"
      then:
        - action: media_player.volume_set
          target: {entity_id: media_player.kitchen}
          data: {volume_level: 0.25}
        - stop: Enough
    - action: media_player.play_media
      target: {entity_id: media_player.kitchen}
      data:
        media_content_type: playlist
        media_content_id: "side {{ side }}"

- alias: Meter message
  triggers:
    - {trigger: mqtt, topic: meter/reading}
  conditions: "{{ trigger.payload_json.watts > 3000 }}"
  actions:
    - action: script.announce
      data:
        words: "Using {{ (trigger.payload_json.watts / 1000) | round(1) }} kW"

- alias: Washing is done
  triggers:
    - trigger: template
      value_template: "{{ states('sensor.washer_power') | float(100) < 5 }}"
      for: 60
  actions:
    - action: rest_command.sign
      data: {words: Washing}
    - condition: state
      entity_id: person.ola
      state: home
    - repeat:
        for_each: [first, last]
        sequence:
          - action: notify.mobile_app_ola
            data: {message: "The {{ repeat.item }} call, number {{ repeat.index }}"}
          - delay: 30

- alias: Nag about the freezer
  triggers:
    - trigger: device
      device_id: 0123456789abcdef0123456789abcdef
      domain: binary_sensor
      entity_id: binary_sensor.freezer
      type: opened
  actions:
    - repeat:
        count: 3
        sequence:
          - device_id: 00112233445566778899aabbccddeeff
            domain: switch
            entity_id: switch.buzzer
            type: toggle
          - delay: 15
          - {condition: state, entity_id: binary_sensor.freezer, state: "on"}
          - {action: light.toggle, target: {entity_id: light.kitchen}}

- alias: Air the room
  triggers:
    - {trigger: state, entity_id: input_button.air}
  actions:
    - {action: timer.start, target: {entity_id: timer.airing}}
    - {action: input_boolean.toggle, target: {entity_id: input_boolean.guests}}
    - {action: switch.turn_on, target: {entity_id: switch.vent}, enabled: false}

- alias: Airing is over
  triggers:
    - trigger: event
      event_type: timer.finished
      event_data: {entity_id: timer.airing}
  actions:
    - action: light.turn_on
      target: {entity_id: light.kitchen}
      data: {color_name: blue}
    - variables: {level: 2}
    - action: mqtt.publish
      data:
        topic: vent/set
        payload: '{"level": {{ level }},  "by": "timer"}'

- alias: Dim for the television
  triggers:
    - {trigger: state, entity_id: media_player.television, from: [paused, "off"], to: playing}
  conditions:
    - {condition: sun, after: sunset, after_offset: "-01:00:00"}
  actions:
    - action: light.turn_on
      target: {entity_id: [light.sofa, light.kitchen]}
      data: {brightness_pct: 15, color_temp_kelvin: 2200}
    - action: automation.turn_on
      target: {entity_id: automation.hall_light_after_dark}

- alias: A soft chime at night
  triggers:
    - {trigger: state, entity_id: input_select.mode, to: Night}
  actions:
    - delay: 30
    - action: select.select_option
      target: {entity_id: select.chime}
      data: {option: soft}
    - action: number.set_value
      target: {entity_id: number.chime_volume}
      data: {value: 3}

- alias: Guests have gone by noon
  triggers:
    - {trigger: time, at: "12:00:00"}
    - {trigger: state, entity_id: input_boolean.guests, to: "off"}
  actions:
    - {action: input_boolean.turn_off, target: {entity_id: input_boolean.guests}}
    - {action: switch.toggle, target: {entity_id: switch.radio}}

- alias: Set the theme at a start
  triggers: {trigger: homeassistant, event: start}
  actions: {action: frontend.set_theme, data: {name: calm}}

- alias: Log each word from the boiler
  triggers: {trigger: state, entity_id: sensor.boiler}
  actions: {action: logbook.log, data: {name: Boiler, message: "{{ states('sensor.boiler') }}"}}

- alias: Follow the bicycle
  triggers: {trigger: state, entity_id: sensor.bicycle, attribute: fix}
  actions:
    - action: device_tracker.see
      data:
        dev_id: bicycle
        gps: ["{{ state_attr('sensor.bicycle', 'latitude') }}", 10]

- alias: Ring for each caller
  mode: parallel
  triggers: {trigger: state, entity_id: binary_sensor.gate, to: "on"}
  actions:
    - action: script.ring
    - action: script.keep_lit
    - {action: switch.toggle, target: {entity_id: switch.radio}}

- alias: Blink and shade
  triggers:
    - trigger: device
      domain: zwave_js
      device_id: paddle
      type: event.value_notification.central_scene
      subtype: Scene 001
      command_class: 91
      endpoint: 0
      property: scene
      property_key: "001"
      value: 3
  actions:
    - {action: light.turn_off, target: {entity_id: [light.sofa, light.kitchen]}}
    - {action: light.turn_on, target: {entity_id: light.kitchen}}
    - {action: light.turn_on, target: {entity_id: light.sofa}}
    - delay: {milliseconds: 300}
    - scene: scene.shade

- alias: Off at a time with seconds
  triggers:
    - {trigger: state, entity_id: binary_sensor.gate, to: "on", id: gate}
    - {trigger: time, at: input_datetime.deadline}
  actions:
    - if: {condition: trigger, id: gate}
      then:
        - action: input_datetime.set_datetime
          target: {entity_id: input_datetime.deadline}
          data: {timestamp: "{{ now().timestamp() | int + 200 }}"}
      else: {action: light.turn_off, target: {entity_id: light.hall}}

- alias: Nothing stays on for long
  mode: parallel
  triggers:
    - trigger: state
      entity_id: [switch.a, switch.b, switch.c, switch.d, switch.e, switch.f, switch.g, switch.h,
                  switch.i, switch.j, switch.k, switch.l, switch.m, switch.n]
      to: "on"
      for: 30
  actions: {action: switch.turn_off, target: {entity_id: "{{ trigger.entity_id }}"}}
