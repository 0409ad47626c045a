"""Every estimator of three libraries that have no plugin, and models of statsmodels and scipy."""

import _contrib_models

from crossload import SkipCase
from crossload.plugin import PickleCase


class Model(PickleCase):
    name = "contrib"
    requires = ("imbalanced-learn", "category-encoders", "feature-engine", "statsmodels")
    # fmt: off
    variants = {
        "ce_BackwardDifferenceEncoder": {}, "ce_BaseNEncoder": {}, "ce_BinaryEncoder": {},
        "ce_CatBoostEncoder": {}, "ce_CountEncoder": {}, "ce_GLMMEncoder": {}, "ce_GrayEncoder": {},
        "ce_HashingEncoder": {}, "ce_HelmertEncoder": {}, "ce_JamesSteinEncoder": {},
        "ce_LeaveOneOutEncoder": {}, "ce_MEstimateEncoder": {}, "ce_OneHotEncoder": {},
        "ce_OrdinalEncoder": {}, "ce_PolynomialEncoder": {}, "ce_QuantileEncoder": {},
        "ce_RankHotEncoder": {}, "ce_SumEncoder": {}, "ce_SummaryEncoder": {},
        "ce_TargetEncoder": {}, "ce_WOEEncoder": {}, "fe_AddMissingIndicator": {},
        "fe_ArbitraryDiscretiser": {}, "fe_ArbitraryNumberImputer": {},
        "fe_ArbitraryOutlierCapper": {}, "fe_ArcsinTransformer": {}, "fe_BoxCoxTransformer": {},
        "fe_CategoricalImputer": {}, "fe_CombineWithReferenceFeature": {},
        "fe_CountFrequencyEncoder": {}, "fe_CyclicalFeatures": {}, "fe_CyclicalTransformer": {},
        "fe_DatetimeFeatures": {}, "fe_DatetimeSubtraction": {}, "fe_DecisionTreeDiscretiser": {},
        "fe_DecisionTreeEncoder": {}, "fe_DecisionTreeFeatures": {}, "fe_DropConstantFeatures": {},
        "fe_DropCorrelatedFeatures": {}, "fe_DropDuplicateFeatures": {}, "fe_DropFeatures": {},
        "fe_DropHighPSIFeatures": {}, "fe_DropMissingData": {}, "fe_EndTailImputer": {},
        "fe_EqualFrequencyDiscretiser": {}, "fe_EqualWidthDiscretiser": {},
        "fe_ExpandingWindowFeatures": {}, "fe_GeometricWidthDiscretiser": {}, "fe_LagFeatures": {},
        "fe_LogCpTransformer": {}, "fe_LogTransformer": {}, "fe_MRMR": {}, "fe_MatchCategories": {},
        "fe_MatchVariables": {}, "fe_MathFeatures": {}, "fe_MathematicalCombination": {},
        "fe_MeanEncoder": {}, "fe_MeanMedianImputer": {}, "fe_MeanNormalizationScaler": {},
        "fe_OneHotEncoder": {}, "fe_OrdinalEncoder": {}, "fe_OutlierTrimmer": {},
        "fe_PRatioEncoder": {}, "fe_Pipeline": {}, "fe_PowerTransformer": {},
        "fe_ProbeFeatureSelection": {}, "fe_RandomSampleImputer": {}, "fe_RareLabelEncoder": {},
        "fe_ReciprocalTransformer": {}, "fe_RecursiveFeatureAddition": {},
        "fe_RecursiveFeatureElimination": {}, "fe_RelativeFeatures": {},
        "fe_SelectByInformationValue": {}, "fe_SelectByShuffling": {},
        "fe_SelectBySingleFeaturePerformance": {}, "fe_SelectByTargetMeanPerformance": {},
        "fe_SklearnTransformerWrapper": {}, "fe_SmartCorrelatedSelection": {},
        "fe_StringSimilarityEncoder": {}, "fe_WindowFeatures": {}, "fe_Winsorizer": {},
        "fe_WoEEncoder": {}, "fe_YeoJohnsonTransformer": {}, "imb_ADASYN": {}, "imb_AllKNN": {},
        "imb_BalancedBaggingClassifier": {}, "imb_BalancedRandomForestClassifier": {},
        "imb_BorderlineSMOTE": {}, "imb_ClusterCentroids": {}, "imb_CondensedNearestNeighbour": {},
        "imb_EasyEnsembleClassifier": {}, "imb_EditedNearestNeighbours": {},
        "imb_FunctionSampler": {}, "imb_InstanceHardnessThreshold": {}, "imb_KMeansSMOTE": {},
        "imb_NearMiss": {}, "imb_NeighbourhoodCleaningRule": {}, "imb_OneSidedSelection": {},
        "imb_Pipeline": {}, "imb_RUSBoostClassifier": {}, "imb_RandomOverSampler": {},
        "imb_RandomUnderSampler": {}, "imb_RepeatedEditedNearestNeighbours": {}, "imb_SMOTE": {},
        "imb_SMOTEENN": {}, "imb_SMOTEN": {}, "imb_SMOTENC": {}, "imb_SMOTETomek": {},
        "imb_SVMSMOTE": {}, "imb_TomekLinks": {}, "sm_OLS": {}, "sm_WLS": {}, "sm_formula": {},
        "sm_GLM": {}, "sm_Logit": {}, "sm_QuantReg": {}, "sm_RLM": {}, "sm_AutoReg": {},
        "sm_ARIMA": {}, "sm_ExponentialSmoothing": {}, "scipy_gaussian_kde": {}, "scipy_frozen": {},
        "scipy_CubicSpline": {}, "scipy_interp1d": {}, "scipy_KDTree": {},
    }
    # fmt: on

    def build(self):
        try:
            return _contrib_models.build(self.variant)
        except _contrib_models.Unavailable as reason:
            raise SkipCase(str(reason)) from None

    def inputs(self, model):
        kind = _contrib_models.kind_of(self.variant)
        if kind and (hasattr(model, "transform") or hasattr(model, "predict")):
            return _contrib_models.table(kind, seed=1)[0]
        return None
