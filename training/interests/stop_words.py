"""English function words, and the scraps of web addresses. In other languages, idf does their job.

scikit-learn's list takes a second to import in every Spark worker, and holds such words as `fire`, `bill` and `system`.
"""

_LISTED = """
about above across after again against all almost along already also although always am among an and another any anyone
anything are aren around as at be became because become been before behind being below between beyond both but by can
cannot could couldn did didn do does doesn doing don down during each either else enough etc even ever every few for
from further get go had hadn has hasn have haven having he her here hers herself him himself his how however if in into
is isn it its itself just least less ll made many may me might more most much must my myself neither never next no none
nor not nothing now of off often on once one only onto or other others otherwise our ours out over own per perhaps
please rather re same see several she should shouldn since so some someone something still such than that the their
theirs them themselves then there therefore these they this those though through throughout thus to together too toward
towards under until up upon us ve very via was wasn we well were weren what whatever when where whether which while who
whom whose why will with within without would wouldn yet you your yours yourself
http https www com html
"""

STOP_WORDS = frozenset(_LISTED.split())
