"""Takes examples out of the docs, so that tests run what readers see."""

import re
from pathlib import Path


def example(page, language, index=0):
    return re.findall(rf"^```{language}\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE)[index]
