-- The text of a language map, in English if it has that.
CREATE MACRO xapi_text(languages) AS coalesce(
    json_extract_string(languages, '$."en-US"'),
    json_extract_string(languages, '$.en'),
    json_extract_string(languages, '$.*')[1]
)
