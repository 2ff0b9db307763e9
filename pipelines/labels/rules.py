"""The label rules, each with the SQL and the settings that it depends on. Light to import."""

from dataclasses import dataclass, field

from pipelines.labels.settings import LabelSettings


@dataclass(frozen=True)
class Rule:
    title: str
    own_sql: tuple[str, ...]
    """Run in order. They leave the table `judged`."""
    settings: tuple[str, ...] = ()
    renamed: dict[str, str] = field(default_factory=dict)
    """Settings that the SQL knows by another name: that name, then the setting's."""
    needs: tuple[str, ...] = ()
    """What the source must record, by its name in the warehouse's `not_recorded`."""

    @property
    def sql_files(self) -> tuple[str, ...]:
        return ("labels/eligibility.sql", *self.own_sql)


_SIRS_SETTINGS = (
    "min_criteria",
    "fever_above",
    "heart_rate_above",
    "respiratory_rate_above",
    "paco2_below",
    "wbc_above",
    "wbc_below",
    "bands_above",
    "rates_valid_hours",
    "temperature_valid_hours",
    "paco2_valid_hours",
    "blood_count_valid_hours",
)

RULES = {
    "mortality": Rule(
        "Death in the ICU",
        ("labels/mortality.sql", "labels/precision.sql"),
        ("death_after_exit_hours", "heart_rate_after_death_hours", "precise_onsets_only"),
        needs=("deaths", "death times", "ICU exit"),
    ),
    "hospital_mortality": Rule(
        "Death in hospital",
        ("labels/hospital_mortality.sql",),
        ("heart_rate_after_death_hours",),
        needs=("deaths",),
    ),
    "sirs": Rule(
        "SIRS",
        ("labels/no_suspicions.sql", "labels/sirs_moments.sql", "labels/sirs.sql", "labels/overlaps.sql"),
        _SIRS_SETTINGS,
        {"cold_below": "sirs_cold_below"},
    ),
    "sepsis2": Rule(
        "Sepsis-2 (SIRS with suspected infection)",
        (
            "labels/suspicions.sql",
            "labels/sirs_moments.sql",
            "labels/sepsis2.sql",
            "labels/overlaps.sql",
            "labels/precision.sql",
        ),
        (
            *_SIRS_SETTINGS,
            "antibiotic_before_culture_hours",
            "antibiotic_after_culture_hours",
            "sirs_after_suspicion_hours",
            "suspicion_before_entry_hours",
            "precise_onsets_only",
        ),
        {"cold_below": "sepsis2_cold_below"},
        needs=("cultures", "antibiotics"),
    ),
    "sepsis3": Rule("Sepsis-3, as the source labels it", ("labels/recorded.sql", "labels/onset_needed.sql")),
    "recorded": Rule(
        "Outcome recorded by the source",
        ("labels/recorded.sql", "labels/precision.sql"),
        ("precise_onsets_only",),
    ),
}


def rule_settings(rule: str, settings: LabelSettings) -> dict[str, float | bool]:
    """The settings that `rule` depends on. Its SQL sees no others."""
    names = ("min_age", *RULES[rule].settings, *RULES[rule].renamed.values())
    return {name: getattr(settings, name) for name in names}


def sql_variables(rule: str, settings: LabelSettings) -> dict[str, float | bool]:
    values = rule_settings(rule, settings)
    return values | {alias: values[name] for alias, name in RULES[rule].renamed.items()}
