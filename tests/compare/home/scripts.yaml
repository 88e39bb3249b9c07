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
