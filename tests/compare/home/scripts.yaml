blink:
  mode: parallel
  sequence:
    - repeat:
        count: 2
        sequence:
          - action: light.toggle
            target: {entity_id: light.hall}
          - delay: 2

announce:
  fields:
    words:
      description: What to say
  sequence:
    - action: notify.mobile_app_kari
      data:
        title: House
        message: "{{ words }}"

ring:
  sequence:
    - {action: siren.turn_on, target: {entity_id: siren.bell}}
    - delay: 20
    - {action: siren.turn_off, target: {entity_id: siren.bell}}

keep_lit:
  mode: restart
  sequence:
    - {action: light.turn_on, target: {entity_id: light.hall}}
    - delay: 45
    - {action: light.turn_off, target: {entity_id: light.hall}}
