"""Each plugin's documentation against its arguments. ansible-test's validate-modules does not run offline."""

import ast
import inspect
from importlib import import_module

import pytest
import yaml
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import JOBS

from ..planning import ROOT

# What holds for an option that does not say.
UNSAID = {"type": "str", "required": False, "default": None, "choices": None, "elements": None, "aliases": None}


def names(kind):
    return sorted(path.stem for path in ROOT.glob(f"plugins/{kind}/[!_]*.py"))


def load(kind, name):
    return import_module(f"ansible_collections.npufleet.ascend.plugins.{kind}.{name}")


def documentation(kind, name):
    """With the options of its fragments."""
    page = yaml.safe_load(load(kind, name).DOCUMENTATION)
    for fragment in page.get("extends_documentation_fragment", ()):
        file, part, *_ = (*fragment.split(".")[2:], "documentation")
        shared = yaml.safe_load(getattr(load("doc_fragments", file).ModuleDocFragment, part.upper()))
        page["options"] = {**shared["options"], **page.get("options", {})}
    return page


def comparable(options):
    return {
        name: {
            **{key: option.get(key, unsaid) for key, unsaid in UNSAID.items()},
            "suboptions": comparable(option.get("suboptions") or option.get("options") or {}),
        }
        for name, option in options.items()
    }


class Constructed(Exception):
    def __init__(self, argument_spec, supports_check_mode=False, **rules):
        self.spec, self.supports_check_mode = argument_spec, supports_check_mode


def constructed_module(name, monkeypatch):
    """None for a page that only documents an action plugin."""
    module = load("modules", name)
    if not hasattr(module, "main"):
        return None

    def construct(*arguments, **keywords):
        raise Constructed(*arguments, **keywords)

    monkeypatch.setattr(module, "AnsibleModule", construct)
    with pytest.raises(Constructed) as raised:
        module.main()
    return raised.value


def read_by_action(source):
    """By argument, whether it is required and its default: `args["a"]` and `args.get("b", 1)`, also under an alias."""
    nodes = list(ast.walk(ast.parse(source)))
    spellings = {"self._task.args", "to_plain(self._task.args)", "dict(self._task.args)"}
    for node in nodes:
        if isinstance(node, ast.Assign):
            sides = (side.elts if isinstance(side, ast.Tuple) else [side] for side in (node.targets[0], node.value))
            spellings.update([ast.unparse(target) for target, value in zip(*sides) if ast.unparse(value) in spellings])
    read = {}
    for node in nodes:
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) in spellings:
            read[ast.literal_eval(node.slice)] = (True, None)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in {f"{spelling}.get" for spelling in spellings}:
            name, default, *_ = (*map(ast.literal_eval, node.args), None)
            read.setdefault(name, (False, default or None))
    return read


def test_the_ways_in_which_an_action_reads_arguments_are_found():
    source = "given, n = to_plain(self._task.args), 1\ngiven['a'], given.get('b', 2), self._task.args.get('c'), n['d']"
    assert read_by_action(source) == {"a": (True, None), "b": (False, 2), "c": (False, None)}


@pytest.mark.parametrize("name", sorted({*names("modules"), *names("action")}))
def test_a_module_and_its_action_take_what_is_documented(name, monkeypatch):
    page = documentation("modules", name)
    documented, module = comparable(page["options"]), constructed_module(name, monkeypatch)
    of_module = comparable(module.spec) if module else {}
    of_action = read_by_action(inspect.getsource(load("action", name))) if name in names("action") else {}

    assert page["module"] == name and (module.supports_check_mode if module else name in names("action"))
    assert set(documented) == {*of_module, *of_action}
    assert {key: documented[key] for key in of_module} == of_module
    for key in of_action.keys() - of_module.keys():
        assert (key, documented[key]["required"], documented[key]["default"] or None) == (key, *of_action[key])


@pytest.mark.parametrize("name", names("filter"))
def test_a_filter_takes_what_is_documented(name):
    page, functions = documentation("filter", name), load("filter", name).FilterModule().filters()
    assert list(functions) == [page["name"]] == [name]
    first, *others = inspect.signature(functions[name]).parameters.values()
    parameters = {"_input": first, **{parameter.name: parameter for parameter in others}}
    positional = page.get("positional", "").replace(",", " ").split()

    assert set(page["options"]) == set(parameters)
    assert positional == [parameter.name for parameter in others[: len(positional)]]
    for key, option in comparable(page["options"]).items():
        # A required one may default to None, so that the filter can say what is missing.
        allowed = (inspect.Parameter.empty, None) if option["required"] else (option["default"],)
        assert parameters[key].default in allowed, key


@pytest.mark.parametrize("name", names("lookup"))
def test_a_lookup_takes_what_is_documented(name):
    calls = (
        node for node in ast.walk(ast.parse(inspect.getsource(load("lookup", name)))) if isinstance(node, ast.Call)
    )
    read = {
        ast.literal_eval(call.args[0]) for call in calls if ast.unparse(call.func) in ("self.get_option", "kwargs.get")
    }
    page = documentation("lookup", name)
    assert (page["name"], set(page["options"])) == (name, {"_terms", *read})


def calls_in(data):
    """(module, arguments) of each task that uses one of ours."""
    if isinstance(data, dict):
        prefix = "npufleet.ascend."
        yield from ((key[len(prefix) :], value or {}) for key, value in data.items() if str(key).startswith(prefix))
        data = list(data.values())
    for part in data if isinstance(data, list) else ():
        yield from calls_in(part)


def test_tasks_and_examples_give_only_what_is_documented():
    """Ansible does not check the arguments of an action plugin."""
    files = (
        path for pattern in ("roles/*/tasks/*", "playbooks/*", "playbooks/*/*") for path in ROOT.glob(f"{pattern}.yml")
    )
    texts = [path.read_text() for path in files]
    texts += [load(kind, name).EXAMPLES for kind in ("modules", "filter", "lookup") for name in names(kind)]
    calls = [
        call for text in texts if "npufleet.ascend." in text for call in calls_in(yaml.load(text, yaml.BaseLoader))
    ]
    # Only the action plugin of call_host runs observe_host.
    assert {name for name, _ in calls} == set(names("modules")) - {"observe_host"}
    for name, given in calls:
        options = documentation("modules", name)["options"]
        assert {key for key in options if options[key].get("required")} <= set(given) <= set(options), name
        for key, value in given.items():
            assert "{{" in value or value in options[key].get("choices", [value]), (name, key)


def test_documented_choices_are_those_of_the_code():
    role = yaml.safe_load((ROOT / "roles/plan/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    assert set(role["options"]["plan_job"]["choices"]) == set(JOBS)


@pytest.mark.parametrize("role", sorted(ROOT.glob("roles/*")), ids=lambda path: path.name)
def test_a_role_documents_its_defaults(role):
    main = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    defaults = {
        key: value for path in role.glob("defaults/*.yml") for key, value in yaml.safe_load(path.read_text()).items()
    }
    assert {name: option["default"] for name, option in main["options"].items() if "default" in option} == defaults
