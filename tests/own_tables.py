"""A hospital's own tables, small enough to work out by eye."""

import tomllib

from tests import warehouses

STAYS = """\
stay_id,subject_id,intime,outtime,age,gender
007,A,2020-03-14 08:00:00,2020-03-16 08:00:00,64.9,female
7,B,2020-03-14 08:00:00,2020-03-15 20:00:00,>89,M
"""
EVENTS = """\
stay_id,time,available_time,variable,value,unit
007,2020-03-14 09:00:00,,Heart Rate,88,bpm
007,2020-03-14 10:00:00,2020-03-14 11:30:00,creatinine,88.4,µmol/L
7,2020-03-14 09:00:00,,Troponin,0.0045,ng/mL
7,2020-03-14 12:00:00,,dx:I10,,
"""
OUTCOMES = "stay_id,task,onset\n007,Sepsis,2020-03-15 04:00:00\n"
TASKS = "[outcomes.tasks]\nsepsis = {}\n"


def warehouse_of(folder, kind, settings=""):
    return warehouses.warehouse_of(kind, folder, folder, **tomllib.loads(settings))


def write_tables(folder, **texts):
    for name, text in ({"stays": STAYS, "events": EVENTS, "outcomes": OUTCOMES} | texts).items():
        if text is not None:
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder
