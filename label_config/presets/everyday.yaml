# People handling things at home or at work.
version: 1
verbs:
  take:
  put down:
  hold:
  move:
  turn:
  open: &containers
    nouns: [bottle, jar, can, box, bag, packet, carton, book, laptop, door, drawer, cupboard, fridge, lid, flask, tube]
  close: *containers
  pour:
    nouns: [bottle, jar, can, cup, glass, bowl, kettle, carton, flask, pan, packet]
  drink from:
    nouns: [bottle, can, cup, glass, flask]
  eat:
    nouns: [apple, banana, orange, bread, sandwich, cheese]
  cut:
    nouns: [apple, banana, orange, bread, sandwich, cheese, paper]
  stir:
    nouns: [cup, bowl, pan, spoon]
  press:
  wipe:
  use:
    nouns: [phone, laptop, keyboard, mouse, remote, pen, scissors, knife, hammer, screwdriver, comb, toothbrush, key]
  point: {object: optional}
  wave: {object: none}
nouns: [bottle, can, cup, glass, flask, jar, bowl, plate, pan, kettle, lid, spoon, fork, knife, box, carton, bag,
        packet, tube, book, paper, pen, scissors, phone, laptop, keyboard, mouse, remote, charger, key, watch,
        glasses, comb, toothbrush, towel, clothes, shoe, pillow, toy, teddy bear, ball, hammer, screwdriver, apple,
        banana, orange, bread, sandwich, cheese, door, drawer, cupboard, fridge]
predicates:
  hold:
  touch:
  next to:
  on:
  inside:
  drink from:
  ride:
categories: [table, chair, couch, bed, shelf, sink, tv, plant, bench, umbrella, backpack, suitcase, dog, cat, horse,
             bird, cow, sheep, bicycle, motorcycle, car, bus, truck, train, boat, airplane, frisbee, skateboard]
