"""MIMIC-III's tables as files: their columns, and how a row is written."""

from io import BufferedIOBase

import polars as pl
import pyarrow as pa
import pyarrow.csv

# Every table starts with ROW_ID.
COLUMNS = {
    "ADMISSIONS": """
        SUBJECT_ID HADM_ID ADMITTIME DISCHTIME DEATHTIME ADMISSION_TYPE ADMISSION_LOCATION
        DISCHARGE_LOCATION INSURANCE LANGUAGE RELIGION MARITAL_STATUS ETHNICITY EDREGTIME
        EDOUTTIME DIAGNOSIS HOSPITAL_EXPIRE_FLAG HAS_CHARTEVENTS_DATA
    """,
    "CHARTEVENTS": """
        SUBJECT_ID HADM_ID ICUSTAY_ID ITEMID CHARTTIME STORETIME CGID VALUE VALUENUM VALUEUOM
        WARNING ERROR RESULTSTATUS STOPPED
    """,
    "DIAGNOSES_ICD": """
        SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE
    """,
    "D_ITEMS": """
        ITEMID LABEL ABBREVIATION DBSOURCE LINKSTO CATEGORY UNITNAME PARAM_TYPE CONCEPTID
    """,
    "D_LABITEMS": """
        ITEMID LABEL FLUID CATEGORY LOINC_CODE
    """,
    "ICUSTAYS": """
        SUBJECT_ID HADM_ID ICUSTAY_ID DBSOURCE FIRST_CAREUNIT LAST_CAREUNIT FIRST_WARDID
        LAST_WARDID INTIME OUTTIME LOS
    """,
    "INPUTEVENTS_MV": """
        SUBJECT_ID HADM_ID ICUSTAY_ID STARTTIME ENDTIME ITEMID AMOUNT AMOUNTUOM RATE RATEUOM
        STORETIME CGID ORDERID LINKORDERID ORDERCATEGORYNAME SECONDARYORDERCATEGORYNAME
        ORDERCOMPONENTTYPEDESCRIPTION ORDERCATEGORYDESCRIPTION PATIENTWEIGHT TOTALAMOUNT
        TOTALAMOUNTUOM ISOPENBAG CONTINUEINNEXTDEPT CANCELREASON STATUSDESCRIPTION
        COMMENTS_EDITEDBY COMMENTS_CANCELEDBY COMMENTS_DATE ORIGINALAMOUNT ORIGINALRATE
    """,
    "LABEVENTS": """
        SUBJECT_ID HADM_ID ITEMID CHARTTIME VALUE VALUENUM VALUEUOM FLAG
    """,
    "MICROBIOLOGYEVENTS": """
        SUBJECT_ID HADM_ID CHARTDATE CHARTTIME SPEC_ITEMID SPEC_TYPE_DESC ORG_ITEMID ORG_NAME
        ISOLATE_NUM AB_ITEMID AB_NAME DILUTION_TEXT DILUTION_COMPARISON DILUTION_VALUE
        INTERPRETATION
    """,
    "PATIENTS": """
        SUBJECT_ID GENDER DOB DOD DOD_HOSP DOD_SSN EXPIRE_FLAG
    """,
    "PRESCRIPTIONS": """
        SUBJECT_ID HADM_ID ICUSTAY_ID STARTDATE ENDDATE DRUG_TYPE DRUG DRUG_NAME_POE
        DRUG_NAME_GENERIC FORMULARY_DRUG_CD GSN NDC PROD_STRENGTH DOSE_VAL_RX DOSE_UNIT_RX
        FORM_VAL_DISP FORM_UNIT_DISP ROUTE
    """,
}


def append_rows(file: BufferedIOBase, table: str, rows: pl.DataFrame, rows_before: int, header: bool) -> None:
    """Write the table's columns of `rows`, leaving empty those that it lacks.

    Arrow quotes as MIMIC-III does: the header and text, but neither numbers nor times.
    """
    columns = {"ROW_ID": pa.arange(rows_before + 1, rows_before + rows.height + 1)}
    for name in COLUMNS[table].split():
        if name not in rows.columns:
            columns[name] = pa.nulls(rows.height, pa.string())
            continue
        column = rows[name].to_arrow(compat_level=pl.CompatLevel.oldest())
        columns[name] = column.cast(pa.timestamp("s")) if rows[name].dtype == pl.Datetime else column
    options = pyarrow.csv.WriteOptions(include_header=header, batch_size=8192)
    pyarrow.csv.write_csv(pa.table(columns), file, options)
