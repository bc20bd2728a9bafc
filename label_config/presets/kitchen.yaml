# Preparing food and drink.
version: 1
verbs: [take, put, hold, open, close, pour, scoop, stir, spread, cut, peel, squeeze, shake, fold, flip, sprinkle, wash,
        wipe, turn on, turn off]
nouns: [cup, glass, bowl, plate, pan, pot, kettle, lid, spoon, fork, knife, spatula, chopping board, bottle, jar,
        packet, sponge, towel, tap, fridge, drawer, cupboard, water, milk, coffee, tea, juice, oil, sugar, salt, pepper,
        flour, honey, jam, peanut butter, butter, chocolate, ketchup, mustard, mayonnaise, bread, cheese, egg, meat,
        sausage, fish, rice, pasta, dough, onion, garlic, tomato, potato, carrot, cucumber, lettuce, apple, banana,
        lemon]
predicates: [hold, touch, next to, on, inside]
categories: [table, sink, oven, microwave, toaster, chair]
