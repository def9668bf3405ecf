"""A stand-in for the Kubeflow Pipelines API, which holds each request to that API's published specification."""

import email
import json
import os
import re
import subprocess
import sys
import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import pytest
import yaml

CONTRACTS = Path(__file__).parents[2] / "shared/contracts"
SPECIFICATION = CONTRACTS / "kfp_api_single_file.swagger.json"
PAGE = 2  # so that every listing is paged


def strictly(schema):
    """As the server parses: no unknown field, and a 64-bit number with or without quotation marks."""
    if isinstance(schema, dict):
        schema = {key: strictly(value) for key, value in schema.items()}
        if isinstance(schema.get("properties"), dict):
            schema.setdefault("additionalProperties", False)
        if schema.get("format") == "int64":
            schema["type"] = ["string", "integer"]
    return schema


def violations(specification, method, path, query, body):
    templates = [known for known in specification["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/:]+", known), path)]
    operation = specification["paths"].get(path if path in templates else next(iter(templates), None), {}).get(method)
    if operation is None:
        return [f"{method} {path} is not in the specification"]
    parameters = operation.get("parameters", [])
    found = [f"{path} takes no {name}" for name in query.keys() - {p["name"] for p in parameters if p["in"] == "query"}]
    for parameter in (parameter for parameter in parameters if parameter["in"] == "body"):
        validator = jsonschema.Draft4Validator(parameter["schema"] | {"definitions": specification["definitions"]})
        found += [error.message for error in validator.iter_errors(body)]
    return found


class KubeflowDouble:
    def __init__(self):
        self.specification = strictly(json.loads(SPECIFICATION.read_text())) if SPECIFICATION.exists() else None
        self.things, self.requests, self.violations = defaultdict(list), [], []
        self.multi_user, self.token, self.states, self.before_upload = False, None, ["RUNNING", "SUCCEEDED"], None
        self.version, self.pod_variables, self.processes, self.folder = "2.16.0", None, {}, None

    def start(self, run):
        """If the pods have been given their variables, the pipeline really runs. This is also the button Retry."""
        if self.pod_variables is not None:
            (file := self.folder / f"{run['id']}.yaml").write_text(json.dumps(self.spec_of(run)))
            parameters = json.dumps(run["runtime_config"]["parameters"])
            command = [sys.executable, Path(__file__).with_name("pods.py"), file, parameters, run["id"]]
            with file.with_suffix(".log").open("a") as log:
                self.processes[run["id"]] = subprocess.Popen(
                    command, env=os.environ | self.pod_variables, cwd=self.folder, stdout=log, stderr=log
                )

    def fire(self, recurring):
        self.start(self.add("runs", dict(recurring)))

    def state_of(self, name):
        if process := self.processes.get(name):
            return {None: "RUNNING", 0: "SUCCEEDED", -9: "CANCELED"}.get(process.poll(), "FAILED")
        return self.states.pop(0) if len(self.states) > 1 else self.states[0]

    def spec_of(self, run):
        if reference := run.get("pipeline_version_reference"):
            return self.find("versions", reference["pipeline_version_id"])["spec"]
        return run["pipeline_spec"]["pipeline_spec"]

    def refuses(self, spec):
        return self.version < "2.18" and '"policy":' in json.dumps(spec)

    def answer(self, method, url, headers, content):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        body = json.loads(content) if content and "json" in headers.get("Content-Type", "") else None
        self.requests.append((method, path))
        if self.specification:
            self.violations += violations(self.specification, method, path, query, body)
        kind, *rest = path.removeprefix("/apis/v2beta1/").split("/")
        if kind == "healthz":
            return 200, {"multi_user": self.multi_user, "tag_name": self.version}
        if self.token and headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {"message": "token is expired"}
        if rest and rest[0].startswith("upload"):
            form = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\n\n".encode() + content)
            return self.upload(rest[0], query, next(yaml.load_all(form.get_payload(0).get_payload(), yaml.CSafeLoader)))
        if rest[1:] == ["versions"]:
            return self.page(
                "pipeline_versions", [v for v in self.things["versions"] if v["pipeline_id"] == rest[0]][::-1], query
            )
        if rest:
            return self.one(method, kind, *rest[0].partition(":")[::2])
        return self.create(kind, body) if method == "post" else self.listing(kind, query)

    def listing(self, kind, query):
        if self.multi_user and kind != "pipelines" and query.get("namespace") != "team":
            return 403, {"message": "not authorized in this namespace"}
        found = [thing for thing in self.things[kind] if (thing.get("namespace") or None) == query.get("namespace")]
        for predicate in json.loads(query.get("filter", "{}")).get("predicates", []):
            found = [thing for thing in found if thing[predicate["key"]] == predicate["stringValue"]]
        return self.page({"recurringruns": "recurringRuns"}.get(kind, kind), found, query)

    def page(self, field, found, query):
        start = int(query.get("page_token", 0))
        return 200, {
            field: found[start : start + PAGE],
            "next_page_token": str(start + PAGE) * (len(found) > start + PAGE),
        }

    def create(self, kind, body):
        if kind != "experiments":
            body["namespace"] = self.find("experiments", body["experiment_id"]).get("namespace")
            if self.refuses(spec := self.spec_of(body)):
                return 400, {"message": 'unknown field "policy"'}
            if (
                unknown := body["runtime_config"]["parameters"].keys()
                - spec["root"]["inputDefinitions"]["parameters"].keys()
            ):
                return 400, {"message": f"unknown parameters {unknown}"}
        if kind == "recurringruns":
            body["status"] = f"{body['mode']}D"
        self.add(kind, body)
        if kind == "runs":
            self.start(body)
        return 200, body

    def add(self, kind, thing):
        name = {"recurringruns": "recurring_run", "versions": "pipeline_version"}.get(kind, kind[:-1])
        thing[f"{name}_id"] = thing["id"] = str(uuid.uuid4())
        self.things[kind].append(thing)
        return thing

    def find(self, kind, name):
        return next(thing for thing in self.things[kind] if thing["id"] == name)

    def one(self, method, kind, name, verb):
        thing = self.find(kind, name)
        if method == "delete":
            self.things[kind].remove(thing)
        elif verb in ("enable", "disable"):
            thing["status"] = f"{verb.upper()}D"
        elif verb == "terminate":
            self.states = ["CANCELED"]
            if name in self.processes:
                self.processes[name].kill()
        elif kind == "runs":
            return 200, thing | {"state": self.state_of(name)}
        return 200, {}

    def upload(self, what, query, spec):
        if self.refuses(spec):
            return 400, {"message": 'unknown field "policy"'}
        if rival := self.before_upload:
            self.before_upload = None
            rival()
        named = {"name": query["name"], "display_name": query["name"], "description": query.get("description")}
        kind, scope = (
            ("pipelines", {"namespace": query.get("namespace")})
            if what == "upload"
            else ("versions", {"pipeline_id": query["pipelineid"]})
        )
        if any((scope | {"name": query["name"]}).items() <= thing.items() for thing in self.things[kind]):
            return 409, {"message": f"The name {query['name']} already exists"}
        thing = self.add(kind, named | scope | {"spec": spec})
        if what == "upload":
            self.add("versions", named | {"pipeline_id": thing["id"], "spec": spec})
        return 200, thing


@pytest.fixture
def kubeflow(tmp_path_factory):
    double = KubeflowDouble()
    double.folder = tmp_path_factory.mktemp("kubeflow")

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = double.answer(self.command.lower(), self.path, self.headers, content)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        double.host = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield double
        server.shutdown()
    for process in double.processes.values():
        process.kill()
        process.wait()
    if not double.specification:
        pytest.skip("Kubeflow's specification is not beside the checkout, so this test's requests were not held to it")
    assert double.violations == []
