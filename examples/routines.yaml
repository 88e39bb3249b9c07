# For the demo home: hearthbeat routine apply examples/routines.yaml
routines:
  - name: Bedtime
    when:
      - time: 22:30
      - phrase: time for bed
    only:
      - days: Sun-Thu
    do:
      - room: all
        set: {light.on: off}
        except: [Porch light]
      - thing: Thermostat
        set: {target: 17.5}
      - wait: 30 s
      - thing: Front door
        set: {locked: yes}

  - name: Hall at night
    when:
      - state: Hall motion
        field: occupancy
        value: on
    only:
      - time: {after: 23:00, before: 6:00}
    do:
      - thing: Hall lamp
        set: {on: true, brightness: 10%}
