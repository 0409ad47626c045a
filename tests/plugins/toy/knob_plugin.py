"""A plugin that is one module, and owns no file."""

from crossload.plugin import Library, Normalized, pickle_graph


class Plugin(Library):
    distributions = {"knob": "knob"}

    def infer_versions(self, file, origin):
        for call in file.calls():
            if call.name == "knob.Knob":
                origin.state("knob", pickle_graph.attributes_of(call)["version"])

    def normalize(self, value):
        return (
            Normalized("Knob", {"level": value.level}) if type(value).__name__ == "Knob" else None
        )
