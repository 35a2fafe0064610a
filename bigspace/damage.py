"""Which parts of a space, and of its parsed corpus, are damaged."""

from concurrent.futures import ThreadPoolExecutor

from bigspace.corpus.parsed import ParsedCorpus, Shard
from bigspace.errors import DamagedError
from bigspace.store.integrity import Damage, find_damage, seal
from bigspace.store.space import SpaceStore

SHARDS_AT_ONCE = 2  # each is held in memory whole


def damage_by_stage(space: SpaceStore, *, thorough: bool) -> dict[str, list[Damage]]:
    """Unless `thorough`, only groups whose files have changed since they were published are read."""
    seals = space.attributes.get("seals", {})
    writer = {group: stage for stage, record in space.stages.items() for group in record["groups"]}
    found: dict[str, list[Damage]] = {}
    for group, stage in writer.items():
        suspect = thorough or seals.get(group) != seal(space.location / group)
        if suspect and (damage := find_damage(space.location, group)):
            found.setdefault(stage, []).extend(damage)
    return found


def damaged_shards(corpus: ParsedCorpus) -> dict[Shard, Damage]:
    def check(shard: Shard) -> Damage | None:
        table = "tokens"
        try:
            corpus.tokens(shard, ["document", "paragraph", "sentence", *corpus.columns])
            table = "documents"
            if corpus.opening(shard) == shard:
                corpus.documents(shard)
        except DamagedError:
            file = corpus.location / table / f"{shard.name}.parquet"
            return Damage(file, "corrupted" if file.exists() else "missing")
        return None

    with ThreadPoolExecutor(SHARDS_AT_ONCE) as threads:
        checked = zip(corpus.shards, threads.map(check, corpus.shards), strict=True)
        return {shard: damage for shard, damage in checked if damage}


def forget_damaged_shards(corpus: ParsedCorpus) -> int:
    """Without its marker, a shard is parsed again. Returns how many there are."""
    damaged = damaged_shards(corpus)
    for shard in damaged:
        (corpus.location / "shards" / f"{shard.name}.json").remove()
    return len(damaged)
