"""Parses the merged texts with a pydantic-settings model, which is made from the declared keys."""

from typing import Annotated, Any, TypeVar

from pydantic import GetPydanticSchema, ValidationError, create_model
from pydantic_core import core_schema
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from elman.config.keys import KeyGroup
from elman.config.model import KEY_GROUPS
from elman.config.names import NAMED_SECTIONS
from elman.config.sources.merge import Merged

T = TypeVar("T")

_GROUPS = {declaration.__name__: group for declaration, group in KEY_GROUPS.items()}


class Validated(BaseSettings):
    """The parsed values. There is a field named after each declaring class, with its values by section."""

    model_config = SettingsConfigDict(frozen=True, hide_input_in_errors=True, case_sensitive=True)

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Use none of the stock sources. They keep no origins, and would let files override variables."""
        return (init_settings,)

    def each(self, declaration: type[T]) -> dict[str, T]:
        """The instances by section, such as `rule:acme`, in the order in which the sections first appear."""
        sections = getattr(self, declaration.__name__)
        return {section: declaration(**values) for section, values in sections.items()}

    def one(self, declaration: type[T]) -> T:
        return self.each(declaration)[KEY_GROUPS[declaration].section]


def validate(merged: Merged) -> Validated:
    """A key with an error takes its default, so that the remaining checks can run and report too."""
    try:
        return _Settings(**_texts(merged))
    except ValidationError as failure:
        for error in failure.errors(include_input=False, include_url=False):
            group, section, field = map(str, error["loc"])
            merged.refuse(section, _GROUPS[group].keys[field].name, str(error["ctx"]["error"]))
    return _Settings(**_texts(merged))


def _texts(merged: Merged) -> dict[str, Any]:
    """The texts to parse, by declaring class, then by section, then by field."""
    texts = {}
    for name, group in _GROUPS.items():
        sections = [group.section]
        if group.section in NAMED_SECTIONS:
            sections = [section for section in merged.sections if section.startswith(f"{group.section}:")]
        texts[name] = {section: _section_texts(merged, section, group) for section in sections}
    return texts


def _section_texts(merged: Merged, section: str, group: KeyGroup) -> dict[str, str]:
    texts = {}
    for field, key in group.keys.items():
        text = merged.text(section, key.name)
        if text is not None and (text.strip() or not key.optional):
            texts[field] = text
    return texts


def _field_type(group: KeyGroup) -> Any:
    """The type of a group's field, as a core schema because a model for each group would slow start-up."""
    fields = {
        field: core_schema.typed_dict_field(core_schema.no_info_plain_validator_function(key.parse))
        for field, key in group.keys.items()
    }
    by_section = core_schema.dict_schema(values_schema=core_schema.typed_dict_schema(fields, total=False))
    return Annotated[Any, GetPydanticSchema(lambda *_: by_section)]


_Settings = create_model(
    "Settings", __base__=Validated, **{name: _field_type(group) for name, group in _GROUPS.items()}
)
