"""The one way in which members are fitted: as jobs, whose results are stored."""
