# One continuous outcome. Run it with: sparseadd report -f examples/blood-pressure.yaml --out results
title: Blood metals and diastolic blood pressure
data: nhanes_metals  # a bundled table; for your own data, the path of the file
outcome: diastolic
exposures: [lead, cadmium, mercury, selenium, manganese]
covariates: [sex, race_ethnicity, smoking]
categorical: [education]
smooth_covariates: [age, bmi]
missing: drop
reference: {smoking: never, race_ethnicity: white}
labels:
  diastolic: diastolic pressure
  race_ethnicity: race and ethnicity
  bmi: body mass index
units:
  diastolic: mm Hg
  lead: µg/dL
  cadmium: µg/L
  mercury: µg/L
  selenium: µg/L
  manganese: µg/L
  age: years
  bmi: kg/m²
sensitivity:
  Fills as numbers: {below_limit: false}
  Never smokers: {subset: smoking = never}
  Paper's prior: {prior: paper}
