# Putting parts together and taking them apart at a bench.
version: 1
verbs:
  pick up:
  put down:
  hold:
  align:
  insert:
  remove:
  attach:
  detach:
  tighten: &fasteners
    nouns: [screw, bolt, nut, clamp, handle, screwdriver, wrench, hex key, drill]
  loosen: *fasteners
  turn:
  flip:
  press:
  inspect:
  hand over:
  point: {object: optional}
nouns: [screw, bolt, nut, washer, spring, pin, clip, gear, shaft, bearing, wheel, plate, bracket, housing, cover,
        handle, lever, cable, connector, circuit board, clamp, screwdriver, wrench, hex key, pliers, hammer, drill,
        tray, box, manual]
predicates: [hold, touch, next to, on, inside]
categories: [table, chair, laptop]
