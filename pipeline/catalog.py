"""Every table of the lake, by name."""

from pipeline.interests import tables as interests
from pipeline.logs import tables as logs
from pipeline.skills import tables as skills

TABLES = {table.name: table for table in (*logs.TABLES, *skills.TABLES, *interests.TABLES)}
