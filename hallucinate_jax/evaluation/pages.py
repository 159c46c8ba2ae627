"""Self-contained HTML pages, which also show themselves in a notebook."""

import base64
import html
from typing import Any, NamedTuple

import jinja2

from hallucinate_jax.evaluation.pictures import png_bytes
from hallucinate_jax.formats.buckets import PathLike, as_path
from hallucinate_jax.formats.paths import write_text


class Page(NamedTuple):
    html: str

    def save(self, path: PathLike) -> None:
        write_text(as_path(path), self.html)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 780px; border: 0"
        return f'<iframe style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"<Page of {len(self.html):,} characters>"


def render(template: str, **values: Any) -> Page:
    """Fills one of `templates/`. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["data_url"] = lambda picture: (
        f"data:image/png;base64,{base64.b64encode(png_bytes(picture)).decode()}"
    )
    return Page(environment.get_template(template).render(**values))
