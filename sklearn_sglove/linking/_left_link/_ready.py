"""The models that come trained."""

from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer
from sklearn_sglove.linking._left_link._models import load_shipped


def load_chat_model() -> LeftLinkClusterer:
    """Return a fitted model that splits a chat into threads. It needs no training data.

    It takes one row for each message, with a ``speaker`` and a ``text``, and optionally a ``time``,
    ``channel``, ``id`` and ``reply_to``, as `~sklearn_sglove.io.read_chat` returns them. Other
    columns are ignored. Call `cluster` for a table, `stream` for live messages, and `fit` or
    `partial_fit` with threads that you know to learn further. A clone keeps the training too. See
    :doc:`/chat`.

    The weights were learned from IRC logs [1]_, whose corpus is under CC BY 4.0. The model
    also holds counts of common words, but no user's name or message.

    Returns
    -------
    model : LeftLinkClusterer
        A new object on each call. Nothing is downloaded.

    References
    ----------
    .. [1] J. K. Kummerfeld et al., "A Large-Scale Corpus for Conversation Disentanglement", ACL
       2019. https://github.com/jkkummerfeld/irc-disentanglement

    Examples
    --------
    >>> from sklearn_sglove import load_chat_model
    >>> load_chat_model().cluster([
    ...     {"speaker": "U1", "text": "does anyone know why my wifi keeps dropping?"},
    ...     {"speaker": "U2", "text": "how can I resize a partition?"},
    ...     {"speaker": "U3", "text": "<@U1> which card do you have?"},
    ... ])
    array([0, 1, 0])
    """
    return load_shipped(LeftLinkClusterer, "chat").set_params(init="chat")


def load_coreference_model() -> LeftLinkClusterer:
    """Return a fitted model that tells which phrases of an English text refer to the same thing.

    It takes the table of `~sklearn_sglove.io.mentions`. Call `cluster` for one text, `predict` for
    a table of several documents, and `fit` or `partial_fit` with entities that you know to learn
    further. A clone keeps the training too. A phrase that nothing else refers to is a cluster of
    its own. See :doc:`/coreference`.

    The weights were learned from OntoGUM [1]_ and LitBank [2]_, whose annotations are under
    CC BY 4.0. The model also holds some common words, but no sentence.

    Returns
    -------
    model : LeftLinkClusterer
        A new object on each call. Nothing is downloaded.

    References
    ----------
    .. [1] Y. Zhu, S. Pradhan and A. Zeldes, "OntoGUM: Evaluating Contextualized SOTA Coreference
       Resolution on 12 More Genres", ACL 2021.
    .. [2] D. Bamman, O. Lewke and A. Mansoor, "An Annotated Dataset of Coreference in English
       Literature", LREC 2020.
    """
    return load_shipped(LeftLinkClusterer, "coreference").set_params(init="coreference")
