"""The file of marker words. Every run looks at it for changes, so this module imports nothing heavy."""

from pipeline.errors import UserError
from pipeline.project import Project


def marker_words(project: Project) -> tuple[str, ...] | None:
    """The words in the file that `interests.markers` names, if it names one."""
    markers = project.config.interests.markers
    if not isinstance(markers, str):
        return None
    from training.interests.words import words

    try:
        listed = tuple(sorted(set(words((project.root / markers).read_text("utf-8-sig")))))
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"interests.markers: {markers} cannot be read as a UTF-8 list of words ({error}).") from None
    if not listed:
        raise UserError(f"interests.markers: {markers} lists no words.")
    return listed
