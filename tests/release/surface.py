"""The names that programs rely on, as one sorted list: `python -m tests.release.surface`."""

import inspect

import typer.main

import app.cli
import swincap
from app.api import create_app
from app.problems import STATUS
from app.service import Service
from app.settings import Settings
from training.commands.program import program
from training.recipe import Recipe


def surface(model):
    service = Service(Settings(model=str(model)))
    service.close()
    names = [*_library(), *_routes(create_app(service).openapi())]
    names += [*_flags("swincap", app.cli.program), *_flags("swincap-train", program)]
    names += [f"setting SWINCAP_{name.upper()}" for name in Settings.model_fields]
    names += [f"recipe {name}" for name in Recipe.model_fields]
    names += [f"code {code} {status}" for code, status in STATUS.items()]
    for metric in vars(service.metrics).values():
        if hasattr(metric, "describe"):
            (family,) = metric.describe()
            names.append(
                f"metric {family.name} {family.type} {','.join(metric._labelnames)}".strip()
            )
    return sorted(set(names))


def _library():
    for name in swincap.__all__:
        export = getattr(swincap, name)
        yield f"export {name}"
        yield from (f"export {name} is {base.__name__}" for base in export.__mro__[1:-1])
        yield from (f"export {name}.{field}" for field in getattr(export, "model_fields", ()))
        for member in vars(export).keys() - {"model_config", "model_post_init"}:
            if not member.startswith("_"):
                yield f"export {name}.{member}"
                if callable(method := getattr(export, member)):
                    parameters = inspect.signature(method).parameters
                    yield from (f"export {name}.{member}({each})" for each in parameters)
    yield from (f"option {name}" for name in swincap.captioner._Keywords.__annotations__)


def _routes(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (route := f"route {method.upper()} {path}")
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", []))
    for name, schema in document["components"]["schemas"].items():
        yield from (f"field {name}.{field}" for field in schema.get("properties", []))


def _flags(name, commands):
    for subcommand, command in typer.main.get_command(commands).commands.items():
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts, parameter.envvar):
                if flag:
                    yield f"flag {name} {subcommand} {flag}"


if __name__ == "__main__":
    print("\n".join(surface("en")))
