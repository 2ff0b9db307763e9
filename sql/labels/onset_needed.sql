-- An outcome with no onset may have begun before any prediction time. Its patient is still never a control.
UPDATE judged SET unknown = 'the onset is before the record can show it' WHERE outcome AND onset IS NULL;
