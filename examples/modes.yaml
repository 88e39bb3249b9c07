# For the demo home: hearthbeat routine apply examples/modes.yaml
# Then: hearthbeat variable set House mode Night, and hearthbeat why Follow the mode
variables:
  - name: House mode
    choices: [Day, Night]
  - name: Night temperature
    type: number
    min: 5
    max: 25
    unit: °C
    initial: 17.5

routines:
  - name: Follow the mode
    names: {night: Night temperature, heating: Thermostat}
    when:
      - change: House mode
        floorSeconds: 0
    do:
      - if:
          state: House mode
          value: Night
        then:
          - thing: Thermostat
            set:
              target: "{{ night.value }}"
          - notify: "Good night. It is {{ heating.temperature }} °C inside."
            tag: mode
        else:
          - thing: Thermostat
            set: {target: 20}
          - notify: {tag: mode, clear: yes}
