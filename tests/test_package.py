import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_it_generates_when_installed_outside_the_checkout(source, tmp_path):
    def python(*arguments, **options):
        return subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True, stdout=subprocess.PIPE, **options)

    if source == "wheel":
        python("-m", "pip", "wheel", "--quiet", "--no-deps", CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        package = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", package)
    script = (
        "import promptdiffusion.cli.main as cli; print(cli.__file__, flush=True);"
        "cli.main(['generate', '--set', 'name=Zizzi', '--set', 'type=pub', '--seed', '1'])"
    )
    printed = python("-c", script, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}).stdout
    location, text = printed.decode().splitlines()
    assert Path(location).is_relative_to(tmp_path)
    assert "Zizzi" in text
    assert [path.parent.name for path in (tmp_path / "site").rglob("*.safetensors")] == ["shipped"]
    assert (tmp_path / "site" / "promptdiffusion" / "licences" / "CC-BY-SA-4.0.txt").is_file()
