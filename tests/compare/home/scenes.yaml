- name: Film
  entities:
    light.sofa: {state: "on", brightness: 51, color_temp_kelvin: 2700}
    light.kitchen: "off"
    switch.radio: "off"

- name: Shade
  entities:
    cover.east: closed
    cover.south: {state: open, current_position: 30}
