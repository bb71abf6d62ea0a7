"""What is committed beside the code must match it: the generated messages and the examples."""

import importlib
import re
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from rig import ROOT


def test_the_generated_code_is_that_of_the_protos(tmp_path):
    protos = [str(path.relative_to(ROOT / "proto")) for path in ROOT.glob("proto/blasd/**/*.proto")]
    protoc = ["protoc", "-I.", f"--descriptor_set_out={tmp_path}/set", *protos]
    subprocess.run(protoc, cwd=ROOT / "proto", check=True)
    for want in FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        for message in want.message_type:
            for field in message.field:
                field.ClearField("json_name")  # Generated code leaves it to the runtime.
        module = importlib.import_module(want.name.replace(".proto", "_pb2").replace("/", "."))
        got = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        assert got == want, "run client_python/generate"


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/dask.md"])
def test_examples_print_what_their_comments_say(page):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    promised = re.findall(r"print\(.*\)  +# (.*)", code)
    run = subprocess.run([sys.executable, "-Werror", "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert promised
    assert run.stdout.splitlines() == promised
