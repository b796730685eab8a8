"""The version that is being served, and the move to another."""

import dataclasses
import logging
import threading
import time
from pathlib import Path

from cplsh_tf.api.model import Model
from cplsh_tf.config.asking import RecommendOptions, SimilarOptions
from cplsh_tf.errors import InputError
from cplsh_tf.inputs import as_ids, positions
from cplsh_tf.inputs.queries import Query
from cplsh_tf.ranking.stock import Stock
from cplsh_tf.ranking.storefront import Storefront
from cplsh_tf.server.changes import Changes

_RETRY_SECONDS = 30  # A damaged version may be restored from a backup.
logger = logging.getLogger("cplsh_tf.server")


@dataclasses.dataclass(frozen=True, eq=False)
class Shop:
    """All that a request sees. It is replaced whole, so a request never meets half of a change."""

    model: Model
    stock: Stock

    @property
    def front(self) -> Storefront:
        return self.model.stored.storefront


class Live:
    def __init__(self, model_dir: str | Path, approximate: bool) -> None:
        self._model_dir, self._approximate = model_dir, approximate
        self._changes, self._changing = Changes(), threading.Lock()
        self._folder = Model(model_dir).folder
        self._revision, self._tried = self._folder.revision(), (object(), 0.0)
        self.refused: str | None = None
        model = self._opened()
        self.shop = Shop(model, model.stored.storefront.stock)

    def change(self, changes: Changes) -> list[str]:
        """Applies all of the changes or none. Returns the ids that were passed over."""
        with self._changing:
            model = self.shop.model
            stock = changes.applied(model.stored, self.shop.stock)
            named = as_ids(list({item: None for by_id in changes.values.values() for item in by_id}))
            unknown = named.filter(positions(named, stock.ids) < 0).to_pylist()
            self._publish(model, stock, self._changes.then(changes.without(set(unknown))))
        return unknown

    def follow(self) -> None:
        """Moves to the folder's current version if it is another, once that is checked and ready to answer."""
        revision = None
        try:
            revision = self._folder.revision()
            if revision == self._revision:
                self.refused = None
                return
            if revision == self._tried[0] and time.monotonic() < self._tried[1]:
                return
            model = self._opened()
            with self._changing:
                changes = self._changes.still_standing(self.shop.model.stored, model.stored)
                self._publish(model, *_with_what_fits(model, changes))
            self._revision, self.refused = revision, None
            logger.info("Serving version %s", model.version)
        except Exception as error:  # Whatever is wrong with the new version, the old one goes on answering.
            if str(error) != self.refused:
                logger.error("Staying on version %s: %s", self.shop.model.version, error)
            self._tried, self.refused = (revision, time.monotonic() + _RETRY_SECONDS), str(error)

    def _publish(self, model: Model, stock: Stock, changes: Changes) -> None:
        self._warm(shop := Shop(model, stock))
        self.shop, self._changes = shop, changes

    def _opened(self) -> Model:
        model = Model(self._model_dir)
        model.stored.verify()
        # Whatever a request may need is read now, since the version may be pruned while it is served.
        _ = model.stored.histories, model.stored.raw_inputs and model.stored.encoder
        model.links(model.ids[:1])
        model.stored.storefront.traces_at_once = True
        self._warm(Shop(model, model.stored.storefront.stock))
        return model

    def _warm(self, shop: Shop) -> None:
        """Asks one question of each kind, so that no request waits for tracing or for a file."""
        front, stock, item = shop.front, shop.stock, (shop.model.ids[0].as_py(),)
        columns = [name.decode() for name in stock.columns.names.numpy()[1:2]]
        for rules in [{}, *({name: 1} for name in columns)]:
            query = Query(item, max_per=rules)
            questions = [front.footprint_question(query, stock, RecommendOptions(approximate=self._approximate))]
            for mode in ("alike", "together"):
                questions.append(front.item_question(query, stock, SimilarOptions(10, self._approximate, mode)))
            front.answer(questions, stock)


def _with_what_fits(model: Model, changes: Changes) -> tuple[Stock, Changes]:
    """A fresh training may give a column another kind of value. That must not keep the server from it."""
    stored, kept = model.stored, Changes(changes.described)
    stock = kept.applied(stored, stored.storefront.stock)
    for name, by_id in changes.values.items():
        try:
            stock, kept = (column := Changes(values={name: by_id})).applied(stored, stock), kept.then(column)
        except InputError as error:
            logger.warning("Dropped the changes to %r: %s", name, error)
    return stock, kept
