-- The value of one entry in GA4's list of event parameters, as text.
CREATE MACRO ga4_param(params, wanted) AS [
    coalesce(param.value.string_value, param.value.int_value)
    FOR param IN from_json(params, '[{"key": "VARCHAR", "value": {"string_value": "VARCHAR", "int_value": "VARCHAR"}}]')
    IF param.key = wanted
][1]
