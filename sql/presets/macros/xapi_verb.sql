-- The last word of a verb's IRI: 'http://adlnet.gov/expapi/verbs/completed' is 'completed'.
CREATE MACRO xapi_verb(iri) AS regexp_extract(iri, '([^/#]+)/?$', 1)
