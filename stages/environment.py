"""Note the versions of the libraries that shape the weights. DVC cannot see them change, so this always runs."""

from coverslip.core.files import write_json
from coverslip.core.fingerprints import library_versions
from coverslip.core.paths import GENERATED

if __name__ == "__main__":
    write_json(GENERATED / "environment.json", library_versions())
