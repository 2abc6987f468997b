"""What `cmake --install` leaves, used from outside the checkout."""

import os
import re
import subprocess

import pytest


def output_of(*words, **variables):
    return subprocess.check_output(list(map(str, words)), text=True, env=os.environ | variables)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """It is moved after installing, so any fixed path shows."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", build, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


def find(prefix, name):
    return next(prefix.rglob(name))


def needed_by(library):
    return re.findall(r"NEEDED.*\[(.*?)\.so", output_of("readelf", "--dynamic", library))


def test_the_examples_build_with_cmake(prefix, digits, tmp_path):
    output_of(
        "cmake", "-GNinja", "-S", digits.parent, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output_of("cmake", "--build", tmp_path, "--parallel", 1)
    assert "digit 1" in output_of(tmp_path / "run_model", digits / "model.tflite")
    assert "digit 1" in output_of(tmp_path / "tflite_run", digits / "model.tflite")
    assert output_of(tmp_path / "build_graph").startswith("0 11")
    assert output_of(tmp_path / "nnapi_add").startswith("11 0 33")


@pytest.mark.parametrize(
    ("package", "compiler", "source"),
    [
        ("neurun", ["c++", "-std=c++20"], "run_model.cc"),
        ("neurun-tflite-c", ["cc"], "tflite_run.c"),
    ],
)
def test_pkg_config(prefix, digits, tmp_path, package, compiler, source):
    folder = find(prefix, "pkgconfig")
    flags = output_of("pkgconf", "--cflags", "--libs", package, PKG_CONFIG_PATH=folder).split()
    output_of(*compiler, digits.parent / source, "-o", tmp_path / "a", *flags)
    assert "digit 1" in output_of(
        tmp_path / "a", digits / "model.tflite", LD_LIBRARY_PATH=folder.parent
    )


def test_the_program_finds_its_library(prefix):
    assert "reference" in output_of(prefix / "bin/neurun", "devices")


def test_tensorflows_names_are_off_the_default_paths(prefix):
    assert (
        find(prefix, "libtensorflowlite_c.so").parent
        == find(prefix, "libneurun.so").parent / "neurun"
    )
    assert not (prefix / "include/tensorflow").exists()


@pytest.mark.parametrize(
    ("name", "public"),
    [
        # src/api/exports.map says why a library with its own C++ runtime shares that function.
        ("libneurun.so", r"neurun::(?!core)|__cxa_get_globals"),
        ("libtensorflowlite_c.so", "TfLite|VERS_1"),
    ],
)
def test_a_library_stands_alone_and_exports_only_its_api(prefix, name, public):
    library = find(prefix, name)
    needed = needed_by(library)
    system = "libc|libm|libdl|libpthread|libgcc_s|libstdc..|ld-linux.*"
    assert needed and all(re.fullmatch(system, each) for each in needed), needed
    symbols = output_of("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    assert symbols
    assert [s for s in symbols if "core::" in s or not re.search(public, s)] == []


@pytest.mark.parametrize("name", ["libneurun.so", "libtensorflowlite_c.so"])
def test_a_library_is_small(prefix, name):
    library = find(prefix, name)
    if "libstdc++" not in needed_by(library):
        pytest.skip("this build's size includes the C++ runtime")
    assert library.stat().st_size < 6_000_000
