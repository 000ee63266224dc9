"""Finding the category that a value means, when it arrives spelt another way than in training."""

from collections import Counter

from fagtb.tables.encoding import Feature, category_text
from fagtb.values import value_key


class CategoryMatcher:
    def __init__(self, feature: Feature) -> None:
        self.known = frozenset(feature.categories) | {""}
        keys = Counter(map(value_key, feature.categories))
        self._by_key = {
            value_key(category): category
            for category in feature.categories
            if keys[value_key(category)] == 1
        }

    def match(self, value: object) -> str:
        """The exact category, or the only one that differs by spaces, letter case or a ".0".

        A missing value gives "", and an unseen one its own text.
        """
        text = category_text(value) or ""
        return text if text in self.known else self._by_key.get(value_key(text), text.strip())
