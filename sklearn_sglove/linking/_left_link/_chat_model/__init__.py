"""The fitted chat model that ships with the package."""

from importlib.resources import as_file, files

from sklearn_sglove.linking._left_link._clusterer import LeftLinkClusterer


def load_chat_model() -> LeftLinkClusterer:
    """Return a fitted model that splits a chat into threads. It needs no training data.

    It takes one row for each message, oldest first, with a ``speaker``, a ``text`` and optionally a
    ``time``, as `~sklearn_sglove.pairs.chat_features` reads them. Other columns are ignored. Call
    `cluster` for one channel, `predict` with `groups` for several, `stream` for live messages, and
    `partial_fit` to learn further from threads that you know. See :doc:`/chat`.

    The weights were learned from the Ubuntu IRC corpus [1]_, which is under CC BY 4.0. The model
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
    with as_file(files(__name__) / "chat.sglove") as path:
        model = LeftLinkClusterer.load(path)
    model._came_trained = True
    return model
