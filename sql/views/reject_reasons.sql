-- Why rows were rejected, the commonest reason first.
CREATE VIEW reject_reasons AS
SELECT log, reason, count(*) AS rows, rows / sum(count(*)) OVER () AS share, count(DISTINCT file) AS files
FROM rejects
GROUP BY log, reason
ORDER BY rows DESC, log, reason
