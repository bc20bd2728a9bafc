"""The labelling config template and the ontology presets."""
