"""A plugin for toy's pickles, its .toy files and its folders."""

import json
import struct

from crossload.plugin import Case, Identity, Library, Migrated, Normalized, SavedFile, pickle_graph

COPY_SUFFIX = None


class LineCase(Case):
    requires = ("toy",)
    suffix = ".pkl"

    def save(self, model, path):
        import toy

        toy.save(model, path)

    def load(self, path):
        import toy

        return toy.load(path)

    def parameters(self, model):
        return {"slope": struct.pack("d", model.predict(1))}

    def fields(self, model):
        return {"extras": model.extras}

    def outputs(self, model, inputs):
        return {"prediction": struct.pack("2d", model.predict(2), model.predict(3))}

    def export(self, model, folder):
        (folder / "slope").write_text(repr(model.predict(1)))

    def migrate(self, source, exported, target, options):
        import toy

        toy.save(toy.Line(float((exported / "slope").read_text())), target)
        return Migrated()


class Plugin(Library):
    distributions = {"toy": "toy"}
    wheels_only = ("toy",)
    suffixes = (".toy",)

    def model_members(self, folder):
        return ("toy.json", "notes.txt") if (folder / "toy.json").exists() else ()

    def read_path(self, path):
        main = path if path.suffix == ".toy" else path / "toy.json"
        if not main.is_file():
            return None
        file, state = SavedFile(str(path), "toy"), json.loads(main.read_text())
        file.set_fields(state)
        file.versions["toy"] = state["version"]
        return file

    def identify(self, file):
        if file.kind == "toy":
            suffix = ".toy" if file.name.endswith(".toy") else ""
        elif file.class_name() == "toy:Line":
            suffix = ".pkl"
        else:
            return None
        return Identity(LineCase, suffix=suffix, copy_suffix=COPY_SUFFIX)

    def infer_versions(self, file, origin):
        for call in file.calls():
            if call.name == "toy.Line":
                origin.state("toy", pickle_graph.attributes_of(call)["version"])

    def normalize(self, value):
        is_handle = type(value).__name__ == "Handle"
        return Normalized("Handle", {"name": value.name}) if is_handle else None
