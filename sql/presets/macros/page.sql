-- A URL or path as an action: 'https://shop.example/orders/8812?tab=2' is 'page:/orders/{id}'.
-- Masked are numbers, UUIDs, hashes and tokens, e-mail addresses, and long numbers inside a name.
CREATE MACRO page(address) AS 'page:/' || array_to_string(
    [
        CASE
            WHEN regexp_full_match(part, '\d+|[[:xdigit:]-]{32,36}|.+(@|%40).+') THEN '{id}'
            WHEN regexp_full_match(part, '[[:xdigit:]]{12,}|\w{20,}') AND regexp_matches(part, '\d') THEN '{id}'
            ELSE regexp_replace(part, '[[:xdigit:]]{8}-[[:xdigit:]-]{27}|\d{4,}', '{id}', 'g')
        END
        FOR part IN string_split(regexp_replace(replace(address, '#/', '/'), '^\w+://[^/?#]*|[?#].*', '', 'g'), '/')
        IF part <> ''
    ],
    '/'
)
