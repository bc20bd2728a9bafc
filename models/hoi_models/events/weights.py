"""How much each cue counts. The usual weight serves a cold start; training moves it, by about its leeway at most."""

import numpy as np

# Columns are in this order wherever cues are stacked. Each entry is (usual weight, leeway).
VERB_CUES = {
    "verb_phase": (1.0, 0.5),
    "verb_match": (0.2, 0.3),
    "verb_motion": (4.0, 4.0),
    "verb_layout": (3.0, 4.0),
    "verb_look": (2.0, 4.0),
    "verb_at_guessed_onset": (0.5, 2.0),
    "verb_at_known_onset": (1.0, 3.0),
    "verb_frequency": (0.3, 0.5),
    "verb_has_examples": (0.0, 1.0),
    "verb_like_confirmed": (1.0, 2.0),
}
NOUN_CUES = {
    "noun_at_hand": (0.7, 0.5),
    "noun_on_track": (0.4, 0.5),
    "nothing_though_holding": (-1.0, 2.0),
    "nothing_and_empty": (2.0, 2.0),
    "noun_motion": (0.5, 2.0),
    "noun_layout": (1.0, 3.0),
    "noun_look": (4.0, 4.0),
    "noun_at_guessed_onset": (0.0, 1.0),
    "noun_at_known_onset": (0.0, 1.0),
    "noun_frequency": (0.2, 0.5),
    "noun_has_examples": (0.0, 1.0),
    "noun_like_confirmed": (4.0, 3.0),
    "noun_of_same_thing": (9.0, 2.0),
    "noun_confirmed_lately": (0.5, 1.5),
}
JOINT_CUES = {"pair": (0.7, 0.5), "follow": (0.8, 0.4), "stay": (0.7, 0.4), "stay_on_track": (1.5, 1.0)}
ONSET_CUES = {"hop": (1.0, 0.5), "verb_position": (0.5, 0.5), "noun_position": (0.0, 0.3)}

SEMANTIC_CUES = VERB_CUES | NOUN_CUES | JOINT_CUES
VERB_COLUMNS = slice(0, len(VERB_CUES))
NOUN_COLUMNS = slice(len(VERB_CUES), len(VERB_CUES) + len(NOUN_CUES))
JOINT_COLUMNS = slice(NOUN_COLUMNS.stop, len(SEMANTIC_CUES))
USUAL_SEMANTIC, SEMANTIC_LEEWAY = np.array(list(SEMANTIC_CUES.values())).T
USUAL_ONSET, ONSET_LEEWAY = np.array(list(ONSET_CUES.values())).T
