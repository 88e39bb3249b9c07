# A made-up home that uses as much of Home Assistant's language as the importer calls exact.
homeassistant:
  time_zone: Europe/Oslo
  latitude: 59.91
  longitude: 10.75
  packages: !include_dir_named packages

automation: !include automations.yaml
automation by room: !include_dir_merge_list automations
script: !include scripts.yaml
scene: !include scenes.yaml

group:
  downstairs:
    entities: [light.hall, light.kitchen, switch.radio]

input_boolean:
  guests:
input_number:
  comfort:
    min: 16
    max: 24
    step: 0.5
input_select:
  mode:
    options: [Day, Evening, Night]
input_text:
  last_door:
input_datetime:
  alarm:
    has_time: true
counter:
  rings:
timer:
  airing:
    duration: "00:10:00"

rest_command:
  sign:
    url: "http://sign.example/show?line=1"
    method: post
    payload: "{{ words }}"
